// Which web pages may use the server. A browser lets any page send it a form, and a page whose own name has been
// pointed at 127.0.0.1 may also read the answer. The first shows in a request's Origin, and the second in its Host.
#pragma once

#include <set>
#include <string>

#include "tools/serve/http/exchange.h"
#include "tools/serve/options.h"

namespace ds::serve {

class SitePolicy {
 public:
  // Throws UsageError for a value of --allow-origin or --allow-host that no request could have.
  explicit SitePolicy(const ServeOptions& options);

  // Throws Refusal.
  void check(const Request& request, bool listens_on_loopback) const;
  // Lets an allowed origin's page read the response, or after a preflight send its request.
  std::map<std::string, std::string> cors_headers(const Request& request) const;

 private:
  std::set<std::string> origins_, hosts_;
  std::string own_host_;
};

// A browser's question whether it may send a request. It never has the token.
bool is_preflight(const Request& request);

}  // namespace ds::serve
