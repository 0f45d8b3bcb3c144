// A request and its answer, as the routes see them. Every call blocks, and has a deadline.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ds::serve {

using Fields = std::multimap<std::string, std::string>;

struct Request {
  bool is_valid = true;  // if not, the rest may be missing
  std::string method, path;
  Fields query;
  std::map<std::string, std::string> headers;  // by their names in lower case; repeats are joined with commas
  bool wants_websocket = false;

  bool has(const std::string& name) const { return headers.contains(name); }
  std::string header(const std::string& name) const { return has(name) ? headers.at(name) : ""; }
};

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::map<std::string, std::string> headers;
};

class WebSocket {
 public:
  virtual ~WebSocket() = default;

  // All messages that have come, after waiting so long for one. Nothing once the client has gone.
  virtual std::optional<std::vector<std::string>> receive(std::chrono::milliseconds patience) = 0;
  // A client that has stopped reading is taken to have gone.
  virtual void send(const std::string& text) = 0;
  virtual void close(const std::string& reason) = 0;
  virtual bool is_open() const = 0;
};

class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const Request& request() const = 0;
  // Nothing if it has more bytes than that. Throws Refusal if it is late or cut short.
  virtual std::optional<std::string> read_body(size_t most_bytes, double seconds) = 0;
  virtual bool client_has_left() = 0;

  // The answer is one of these three. A client that has gone is no error.
  virtual void send(const Response& response) = 0;
  // The first call sends the head too. The body ends when the handler returns.
  virtual void send_part(const Response& part) = 0;
  // Null if the handshake fails, and the client has then been told why.
  virtual std::unique_ptr<WebSocket> accept_websocket(const std::string& protocol) = 0;
};

// %20 and the like. A stray % stays.
std::string percent_decoded(std::string_view text);

}  // namespace ds::serve
