// The two requests that a download needs, through libcurl, which is loaded on first use.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/error.h"

namespace ds::hub {

// The hub does not give what was asked for, so a cached copy may do.
class Unavailable : public Error {
 public:
  using Error::Error;
};

// No answer came, or it broke off.
class NetworkError : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

struct HttpRequest {
  std::string url;
  std::string token;  // for that host alone, not for one that it redirects to
  int timeout_seconds = 0;
  bool waits_if_busy = true;  // after status 429 or 5xx it is sent again, a few times
  Warn warn;                  // hears of each such wait; it may be empty
};

struct HttpReply {
  int status = 0;
  // With names in lower case. Redirects' headers are included, but for their lengths, and the last of a name counts.
  std::map<std::string, std::string> headers;

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

// As one part of an address: a slash becomes %2F.
std::string url_escaped(const std::string& text);

HttpReply http_head(const HttpRequest& request);

// Asks for the bytes from `first` on. `sink` gets those of a reply of status 206, or of 200, which starts from 0.
HttpReply http_get(const HttpRequest& request, uint64_t first,
                   const std::function<void(int status, std::string_view bytes)>& sink);

}  // namespace ds::hub
