#include "tools/serve/http/websocket.h"

#include <boost/beast/core.hpp>
#include <boost/beast/websocket.hpp>
#include <condition_variable>
#include <mutex>

namespace ds::serve {
namespace {

namespace websocket = boost::beast::websocket;

constexpr size_t kLargestMessage = 16 << 20;  // OpenAI's is 15 MiB
constexpr size_t kMostUnread = 1 << 20;

// It reads a little ahead on the sockets' thread, so that pings are answered while a model works.
struct Channel : std::enable_shared_from_this<Channel> {
  explicit Channel(Socket socket) : stream(std::move(socket)) {}

  void read_next() {
    stream.async_read(buffer, [self = shared_from_this()](ErrorCode error, size_t /*bytes*/) { self->take(error); });
  }

  void take(ErrorCode error) {
    std::unique_lock lock(mutex);
    has_ended = error.failed();
    if (!has_ended) unread.push_back(boost::beast::buffers_to_string(buffer.data()));
    unread_bytes += buffer.size() + sizeof(std::string);
    buffer.clear();
    buffer.shrink_to_fit();
    is_paused = !has_ended && unread_bytes > kMostUnread;
    const bool goes_on = !has_ended && !is_paused;
    lock.unlock();
    changed.notify_all();
    if (goes_on) read_later();
  }

  void read_later() {
    boost::asio::post(stream.get_executor(), std::function<void()>([self = shared_from_this()] { self->read_next(); }));
  }

  websocket::stream<Socket, /*deflateSupported=*/false> stream;
  boost::beast::flat_buffer buffer;
  std::mutex mutex;  // for the rest
  std::condition_variable changed;
  std::vector<std::string> unread;
  size_t unread_bytes = 0;
  bool has_ended = false, is_paused = false;
};

class BeastWebSocket final : public WebSocket {
 public:
  explicit BeastWebSocket(Socket socket) : channel_(std::make_shared<Channel>(std::move(socket))) {}
  BeastWebSocket(const BeastWebSocket&) = delete;
  BeastWebSocket& operator=(const BeastWebSocket&) = delete;
  ~BeastWebSocket() override {  // NOLINT(bugprone-exception-escape): only if a few bytes cannot be allocated
    const auto executor = channel_->stream.get_executor();
    boost::asio::post(executor,
                      [channel = std::move(channel_)] { boost::beast::close_socket(channel->stream.next_layer()); });
  }

  bool accept(const boost::beast::http::request<boost::beast::http::string_body>& upgrade,
              const std::string& protocol) {
    auto& stream = channel_->stream;
    stream.read_message_max(kLargestMessage);
    stream.auto_fragment(false);
    stream.set_option(websocket::stream_base::decorator([protocol](websocket::response_type& response) {
      response.set("Server", "dsengine");
      if (!protocol.empty()) response.set("Sec-WebSocket-Protocol", protocol);
    }));
    attempt(kLongestStall, [&](const Completion& done) { stream.async_accept(upgrade, done); });
    if (!has_failed_) channel_->read_later();
    return !has_failed_;
  }

  std::optional<std::vector<std::string>> receive(std::chrono::milliseconds patience) override {
    std::unique_lock lock(channel_->mutex);
    channel_->changed.wait_for(lock, patience, [this] { return channel_->has_ended || !channel_->unread.empty(); });
    if (has_failed_ || channel_->has_ended) return std::nullopt;
    if (std::exchange(channel_->is_paused, false)) channel_->read_later();
    channel_->unread_bytes = 0;
    return std::exchange(channel_->unread, {});
  }

  void send(const std::string& text) override {
    attempt(kLongestStall,
            [&](const Completion& done) { channel_->stream.async_write(boost::asio::buffer(text), done); });
  }

  void close(const std::string& reason) override {
    const websocket::close_reason why(websocket::close_code::going_away, reason);
    attempt(std::chrono::seconds(2), [&](const Completion& done) { channel_->stream.async_close(why, done); });
    has_failed_ = true;
  }

  bool is_open() const override {
    const std::lock_guard lock(channel_->mutex);
    return !has_failed_ && !channel_->has_ended;
  }

 private:
  void attempt(std::chrono::seconds limit, const std::function<void(Completion)>& start) {
    has_failed_ = !is_open() || perform(channel_->stream.next_layer(), Clock::now() + limit, start).error.failed();
  }

  std::shared_ptr<Channel> channel_;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<WebSocket> open_websocket(Socket socket,
                                          const boost::beast::http::request<boost::beast::http::string_body>& upgrade,
                                          const std::string& protocol) {
  auto opened = std::make_unique<BeastWebSocket>(std::move(socket));
  if (!opened->accept(upgrade, protocol)) return nullptr;
  return opened;
}

}  // namespace ds::serve
