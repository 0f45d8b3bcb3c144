#include "hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <memory>
#include <thread>

#include "common/shared_library.h"
#include "common/strings.h"

namespace ds::hub {
namespace {

// Linking it would add some thirty libraries to the start of every program.
struct Curl {
  decltype(&curl_easy_init) init;
  decltype(&curl_easy_cleanup) cleanup;
  CURLcode (*set)(CURL*, CURLoption, ...);
  decltype(&curl_easy_perform) perform;
  decltype(&curl_easy_strerror) describe;
  CURLcode (*get)(CURL*, CURLINFO, ...);
  decltype(&curl_easy_escape) escape;
  decltype(&curl_free) free;
};

Curl load_curl() {
  const SharedLibrary library("downloading needs libcurl, which",
                              {"libcurl.so.4", "libcurl-gnutls.so.4", "libdsengine_curl.so"},
                              "Install it (Debian: libcurl4)");
  Curl curl{};
  library.bind(curl.init, "curl_easy_init");
  library.bind(curl.cleanup, "curl_easy_cleanup");
  library.bind(curl.set, "curl_easy_setopt");
  library.bind(curl.perform, "curl_easy_perform");
  library.bind(curl.describe, "curl_easy_strerror");
  library.bind(curl.get, "curl_easy_getinfo");
  library.bind(curl.escape, "curl_easy_escape");
  library.bind(curl.free, "curl_free");
  return curl;
}

const Curl& loaded_curl() {
  static const Curl curl = load_curl();
  return curl;
}

struct Transfer {
  const std::function<void(int, std::string_view)>* sink = nullptr;
  HttpReply reply;
  curl_off_t retry_after_seconds = 0;
  std::exception_ptr thrown;

  // Nothing may be thrown through libcurl.
  template <void (Transfer::*Take)(std::string_view)>
  static size_t callback(char* bytes, size_t /*one*/, size_t count, void* data) {
    auto& self = *static_cast<Transfer*>(data);
    try {
      (self.*Take)({bytes, count});
      return count;
    } catch (...) {
      self.thrown = std::current_exception();
      return 0;
    }
  }

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      reply.status = static_cast<int>(std::strtol(std::string(line.substr(line.find(' ') + 1)).c_str(), nullptr, 10));
      reply.headers.erase("content-length");
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      reply.headers[ascii_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
  }

  void take_body(std::string_view bytes) {
    if (sink != nullptr && (reply.status == 200 || reply.status == 206)) (*sink)(reply.status, bytes);
  }
};

Transfer perform_once(const HttpRequest& request, uint64_t first, Transfer transfer) {
  const Curl& curl = loaded_curl();
  const std::unique_ptr<CURL, decltype(curl.cleanup)> handle(curl.init(), curl.cleanup);
  if (!handle) fail("libcurl could not start");
  const auto set = [&](CURLoption option, auto value) { curl.set(handle.get(), option, value); };
  std::array<char, CURL_ERROR_SIZE> detail{};
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_ERRORBUFFER, detail.data());
  set(CURLOPT_USERAGENT, "dsengine");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_CONNECTTIMEOUT, long{request.timeout_seconds});
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, long{request.timeout_seconds});
  set(CURLOPT_NOBODY, transfer.sink == nullptr ? 1L : 0L);
  set(CURLOPT_HEADERFUNCTION, &Transfer::callback<&Transfer::take_header>);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, &Transfer::callback<&Transfer::take_body>);
  set(CURLOPT_WRITEDATA, &transfer);
  if (first > 0) set(CURLOPT_RANGE, fmt::format("{}-", first).c_str());
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  for (const char* name : {"DSENGINE_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (const char* bundle = std::getenv(name); bundle != nullptr && *bundle != '\0') set(CURLOPT_CAINFO, bundle);
  }

  const CURLcode result = curl.perform(handle.get());
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (result != CURLE_OK)
    fail<NetworkError>("{}: {}", request.url, detail[0] != '\0' ? detail.data() : curl.describe(result));
  curl.get(handle.get(), CURLINFO_RETRY_AFTER, &transfer.retry_after_seconds);
  return transfer;
}

HttpReply perform(const HttpRequest& request, uint64_t first, const Transfer& start) {
  constexpr int kMostRetries = 5;
  constexpr double kFirstWait = 0.5, kLongestWait = 300;  // the hub counts requests over five minutes
  for (int retries = 0;; ++retries) {
    Transfer transfer = perform_once(request, first, start);
    const int status = transfer.reply.status;
    const bool may_pass = status == 429 || (status >= 500 && status != 501);
    if (!may_pass || !request.waits_if_busy || retries == kMostRetries) return std::move(transfer.reply);
    const double seconds = transfer.reply.headers.contains("retry-after")
                               ? std::max(static_cast<double>(transfer.retry_after_seconds), 0.0)
                               : kFirstWait * (1 << retries);
    if (seconds > kLongestWait)
      fail<Unavailable>("{}: status {}; try again in {}", request.url, status, spoken_duration(seconds));
    if (request.warn) request.warn(fmt::format("{}: status {}; trying again in {} s", request.url, status, seconds));
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
}

}  // namespace

std::string url_escaped(const std::string& text) {
  const Curl& curl = loaded_curl();
  const std::unique_ptr<char, decltype(curl.free)> escaped(curl.escape(nullptr, text.c_str(), 0), curl.free);
  if (!escaped) fail("libcurl could not start");
  return escaped.get();
}

HttpReply http_head(const HttpRequest& request) { return perform(request, 0, {}); }

HttpReply http_get(const HttpRequest& request, uint64_t first,
                   const std::function<void(int status, std::string_view bytes)>& sink) {
  return perform(request, first, {.sink = &sink});
}

}  // namespace ds::hub
