#include "tools/serve/site_policy.h"

#include <optional>
#include <regex>

#include "common/strings.h"
#include "tools/serve/http/refusal.h"
#include "tools/serve/http/server.h"

namespace ds::serve {
namespace {

// [SCHEME://]HOST[:PORT] in lower case, without a port that the scheme implies.
struct Site {
  std::string scheme, host, port;

  std::string origin() const { return scheme + "://" + host + port; }
};

std::optional<Site> site_of(const std::string& text) {
  constexpr size_t kLongest = 300;  // more than DNS allows; std::regex takes stack for each character
  static const std::regex form(R"((?:([a-z][a-z0-9+.-]*)://)?([a-z0-9._-]+|\[[0-9a-f:.]+\])(:[0-9]+)?/?)");
  const std::string lower = ascii_lower(text);
  std::smatch match;
  if (lower.size() > kLongest || !std::regex_match(lower, match, form)) return std::nullopt;
  Site site{match[1], match[2], match[3]};
  if ((site.scheme == "http" && site.port == ":80") || (site.scheme == "https" && site.port == ":443")) site.port = "";
  return site;
}

std::string host_of(const Request& request) { return site_of(request.header("host")).value_or(Site()).host; }

// Empty for "null", which a sandboxed frame of any site sends.
std::string origin_of(const std::string& text) {
  const std::optional<Site> site = site_of(text);
  return site && !site->scheme.empty() ? site->origin() : "";
}

// No one else's name server has a say in these.
bool is_local(const std::string& host) {
  return host == "localhost" || host == "localhost." || host.ends_with(".localhost") ||
         is_loopback(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
}

// Under a name that is not local, a proxy may have taken off TLS.
bool is_own_origin(const std::string& origin, const Request& request) {
  const std::string authority = request.header("host");
  return !origin.empty() && (origin == origin_of("http://" + authority) ||
                             (origin == origin_of("https://" + authority) && !is_local(host_of(request))));
}

}  // namespace

SitePolicy::SitePolicy(const ServeOptions& options) : own_host_(ascii_lower(options.host)) {
  for (const std::string& text : options.allowed_origins) {
    const std::string origin = text == "*" ? text : origin_of(text);
    if (origin.empty())
      fail<UsageError>("--allow-origin takes SCHEME://HOST[:PORT], such as https://app.example, or *, not \"{}\"",
                       text);
    origins_.insert(origin);
  }
  for (const std::string& text : options.allowed_hosts) {
    const std::optional<Site> site = site_of(text);
    if (text != "*" && (!site || !site->scheme.empty() || !site->port.empty()))
      fail<UsageError>("--allow-host takes a name with no port, such as asr.example, or *, not \"{}\"", text);
    hosts_.insert(site ? site->host : text);
  }
}

void SitePolicy::check(const Request& request, bool listens_on_loopback) const {
  // A browser always sends Host.
  if (request.has("host") && (listens_on_loopback || !hosts_.empty()) && !hosts_.contains("*")) {
    if (const std::string host = host_of(request);
        host.empty() || !(is_local(host) || host == own_host_ || hosts_.contains(host))) {
      throw Refusal(403, fmt::format("this server does not answer to the Host {:.100}; --allow-host lets it",
                                     request.header("host")));
    }
  }
  if (!request.has("origin") || origins_.contains("*")) return;
  const std::string sent = request.header("origin"), origin = origin_of(sent);
  if (!origins_.contains(origin) && !is_own_origin(origin, request))
    throw Refusal(403,
                  fmt::format("pages of the Origin {:.100} may not use this server; --allow-origin lets them", sent));
}

std::map<std::string, std::string> SitePolicy::cors_headers(const Request& request) const {
  if (origins_.empty()) return {};
  std::map<std::string, std::string> headers = {{"Vary", "Origin"}};
  const std::string origin = origins_.contains("*") ? "*" : origin_of(request.header("origin"));
  if (!origins_.contains(origin)) return headers;
  headers["Access-Control-Allow-Origin"] = origin;
  headers["Access-Control-Expose-Headers"] = "Retry-After, X-Ignored-Fields";
  if (!is_preflight(request)) return headers;
  headers["Access-Control-Allow-Methods"] = "GET, HEAD, POST";
  headers["Access-Control-Allow-Headers"] = "Authorization, Content-Type, *";  // * leaves out the first
  headers["Access-Control-Allow-Private-Network"] = "true";
  headers["Access-Control-Max-Age"] = "600";
  return headers;
}

bool is_preflight(const Request& request) {
  return request.method == "OPTIONS" && request.has("origin") && request.has("access-control-request-method");
}

}  // namespace ds::serve
