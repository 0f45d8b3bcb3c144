// The two requests that a download needs, through libcurl, which is loaded on first use.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/error.h"

namespace ds::hub {

// No answer came, or it broke off.
class NetworkError : public Error {
 public:
  using Error::Error;
};

struct HttpRequest {
  std::string url;
  std::string token;  // for that host alone, not for one that it redirects to
  int timeout_seconds = 0;
};

struct HttpReply {
  int status = 0;
  // With names in lower case. Redirects' headers are included, and the last of a name counts.
  std::map<std::string, std::string> headers;

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

HttpReply http_head(const HttpRequest& request);

// Asks for the bytes from `first` on. `sink` gets those of a reply of status 206, or of 200, which starts from 0.
HttpReply http_get(const HttpRequest& request, uint64_t first,
                   const std::function<void(int status, std::string_view bytes)>& sink);

}  // namespace ds::hub
