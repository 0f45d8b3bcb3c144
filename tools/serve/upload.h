#pragma once

#include <httplib.h>

#include <map>
#include <string>

#include "tools/serve/connection.h"
#include "tools/serve/options.h"

namespace ds::serve {

struct Upload {
  std::string audio;
  std::multimap<std::string, std::string> fields;  // of the form and of the query

  // The last of that name.
  std::string field(const std::string& name, const std::string& otherwise = "") const;
};

// What the head of a request shows to be wrong. Both functions throw Refusal.
void check_upload_head(const httplib::Request& request, const ServeOptions& options);

// A multipart form with the field `file`, or the audio file itself as the body.
Upload read_upload(const httplib::Request& request, const httplib::ContentReader& reader, Connection& connection,
                   const ServeOptions& options);

}  // namespace ds::serve
