#pragma once

#include <string>

#include "tools/serve/http/exchange.h"
#include "tools/serve/options.h"

namespace ds::serve {

struct Upload {
  std::string audio;
  Fields fields;  // of the form and of the query

  // The last of that name, unless it is empty.
  std::string field(const std::string& name, const std::string& otherwise = "") const;
  // Throws Refusal unless it is true, false or missing.
  bool flag(const std::string& name) const;
};

// A multipart form with the field `file`, or the audio file itself as the body. Throws Refusal.
Upload read_upload(Exchange& exchange, const ServeOptions& options);

}  // namespace ds::serve
