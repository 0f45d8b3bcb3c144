#include "tools/serve/http/connection.h"

#include <poll.h>

#include <algorithm>
#include <boost/asio/write.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket/rfc6455.hpp>
#include <charconv>

#include "common/strings.h"
#include "tools/serve/http/refusal.h"
#include "tools/serve/http/websocket.h"

// NOLINTBEGIN(bugprone-unused-return-value): Asio also gives an error in the argument
namespace ds::serve {
namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;

constexpr size_t kLargestHead = 32768, kReadBytes = 65536;
constexpr auto kLongestIdle = 5s, kLongestHeadTime = 10s, kLongestLinger = 5s;

bool has_event(Socket& socket, short events, std::chrono::milliseconds patience) {
  pollfd watched{.fd = socket.native_handle(), .events = events};
  return ::poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

Fields fields_of_query(std::string query) {
  std::ranges::replace(query, '+', ' ');
  Fields fields;
  for (const std::string_view pair : split(query, '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    if (equals > 0)
      fields.emplace(percent_decoded(pair.substr(0, equals)),
                     percent_decoded(pair.substr(std::min(equals + 1, pair.size()))));
  }
  return fields;
}

Request request_of(const http::request<http::string_body>& message) {
  const std::string target(message.target());
  const size_t mark = std::min(target.find('?'), target.size());
  Request request{.method = std::string(message.method_string()),
                  .path = percent_decoded(target.substr(0, mark)),
                  .query = fields_of_query(target.substr(std::min(mark + 1, target.size()))),
                  .wants_websocket = boost::beast::websocket::is_upgrade(message)};
  for (const auto& field : message) {
    std::string& value = request.headers[ascii_lower(std::string(field.name_string()))];
    value += (value.empty() ? "" : ", ") + std::string(field.value());
  }
  return request;
}

class BeastExchange final : public Exchange {
 public:
  BeastExchange(Socket& socket, boost::beast::flat_buffer& buffer, const std::atomic<bool>& draining)
      : socket_(socket), buffer_(buffer), draining_(draining) {
    parser_.header_limit(kLargestHead);
    parser_.body_limit(UINT64_MAX);  // read_body() has the limit
  }

  // False if the client has gone or stalled, and there is nothing to answer.
  bool read_head() {
    const auto deadline = Clock::now() + kLongestHeadTime;
    ErrorCode error;
    while (!error && !parser_.is_header_done()) error = read_some(deadline).error;
    request_ = request_of(parser_.get());
    request_.is_valid = !error;
    return error != http::error::end_of_stream && error != boost::asio::error::operation_aborted;
  }

  const Request& request() const override { return request_; }

  std::optional<std::string> read_body(size_t most_bytes, double seconds) override {
    if (parser_.content_length().value_or(0) > most_bytes) return std::nullopt;
    if (ascii_lower(request_.header("expect")) == "100-continue") write("HTTP/1.1 100 Continue\r\n\r\n");
    const auto deadline =
        Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
    parser_.eager(true);
    for (size_t bytes = 0; !parser_.is_done();) {
      const Outcome read = read_some(std::min(deadline, Clock::now() + kLongestStall));
      if ((bytes += read.bytes) > most_bytes) return std::nullopt;
      has_stalled_ = read.error == boost::asio::error::operation_aborted || Clock::now() > deadline;
      if (has_stalled_) throw Refusal(408, "the upload stalled, or took too long");
      if (read.error) throw Refusal(400, "the upload is cut short, or is not well formed");
    }
    return std::move(parser_.get().body());
  }

  bool client_has_left() override { return has_failed_ || has_event(socket_, POLLRDHUP, 0ms); }

  void send(const Response& response) override {
    http::response<http::empty_body> head = head_of(response);
    if (response.status != 204) head.content_length(response.body.size());
    write(text_of(head) + (request_.method == "HEAD" ? "" : response.body));
  }

  void send_part(const Response& part) override {
    if (!std::exchange(is_in_parts_, true)) {
      http::response<http::empty_body> head = head_of(part);
      head.chunked(has_chunks());
      write(text_of(head));
    }
    if (part.body.empty()) return;
    write(has_chunks() ? boost::beast::buffers_to_string(http::make_chunk(boost::asio::buffer(part.body))) : part.body);
  }

  std::unique_ptr<WebSocket> accept_websocket(const std::string& protocol) override {
    has_failed_ = true;  // as a connection for HTTP
    return open_websocket(std::move(socket_), parser_.get(), protocol);
  }

  // Returns whether another request may follow.
  bool finish() {
    if (is_in_parts_ && has_chunks()) write(boost::beast::buffers_to_string(http::make_chunk_last()));
    if (!has_failed_ && !has_stalled_ && !is_in_step()) linger();
    return !has_failed_ && stays_open_;
  }

 private:
  bool has_chunks() const { return parser_.get().version() >= 11; }
  // Whether the next bytes would be a request's first.
  bool is_in_step() const { return request_.is_valid && parser_.is_done(); }

  http::response<http::empty_body> head_of(const Response& response) {
    stays_open_ = is_in_step() && parser_.keep_alive() && !draining_ && (!is_in_parts_ || has_chunks());
    http::response<http::empty_body> head;
    head.result(response.status);
    head.set("Connection", stays_open_ ? "keep-alive" : "close");
    if (response.status != 204) head.set("Content-Type", response.content_type);
    for (const auto& [name, value] : response.headers) head.set(name, value);
    return head;
  }

  static std::string text_of(const http::response<http::empty_body>& head) {
    const http::fields::writer writer(head, head.version(), head.result_int());
    return boost::beast::buffers_to_string(writer.get());
  }

  Outcome read_some(Clock::time_point deadline) {
    return perform(socket_, deadline,
                   [this](const Completion& done) { http::async_read_some(socket_, buffer_, parser_, done); });
  }

  void write(std::string_view bytes) {
    while (!bytes.empty() && !has_failed_) {
      const Outcome sent = perform(socket_, Clock::now() + kLongestStall, [&](const Completion& done) {
        socket_.async_write_some(boost::asio::buffer(bytes.data(), bytes.size()), done);
      });
      has_failed_ = sent.error.failed();
      bytes.remove_prefix(sent.bytes);
    }
  }

  // Closing with unread bytes would reset the connection, and a client that is still sending would miss the answer.
  void linger() {
    ErrorCode error;
    socket_.shutdown(Socket::shutdown_send, error);
    buffer_.clear();
    const auto discard = [this](const Completion& done) { socket_.async_read_some(buffer_.prepare(kReadBytes), done); };
    for (const auto until = Clock::now() + kLongestLinger; !error && Clock::now() < until;)
      error = perform(socket_, until, discard).error;
  }

  Socket& socket_;
  boost::beast::flat_buffer& buffer_;
  const std::atomic<bool>& draining_;
  http::request_parser<http::string_body> parser_;
  Request request_;
  bool stays_open_ = false, is_in_parts_ = false, has_failed_ = false, has_stalled_ = false;
};

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (const char *next = text.data(), *end = next + text.size(); next != end; ++next) {
    uint8_t byte = 0;
    const bool is_escape =
        *next == '%' && end - next > 2 && std::from_chars(next + 1, next + 3, byte, 16).ptr == next + 3;
    decoded += is_escape ? static_cast<char>(byte) : *next;
    if (is_escape) next += 2;
  }
  return decoded;
}

void serve_connection(Socket socket, const std::function<void(Exchange&)>& handle, const std::atomic<bool>& draining) {
  boost::beast::flat_buffer buffer(2 * kReadBytes);
  buffer.reserve(kReadBytes);
  while (true) {
    for (const auto until = Clock::now() + kLongestIdle; buffer.size() == 0 && !has_event(socket, POLLIN, 100ms);) {
      if (draining || Clock::now() >= until) return;
    }
    BeastExchange exchange(socket, buffer, draining);
    if (!exchange.read_head()) return;
    handle(exchange);
    if (!exchange.finish()) return;
  }
}

}  // namespace ds::serve
// NOLINTEND(bugprone-unused-return-value)
