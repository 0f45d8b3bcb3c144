#include "tools/serve/http/server.h"

#include "tools/serve/http/connection.h"
// After that header's repair of Boost.
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>
#include <thread>

#include "common/error.h"

// NOLINTBEGIN(bugprone-unused-return-value): Asio also gives an error in the argument
namespace ds::serve {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;

void turn_away(Socket& socket) {
  constexpr std::string_view kBody = R"({"status":"error","message":"the server has too many connections"})";
  const std::string answer = fmt::format(
      "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\n"
      "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      kBody.size(), kBody);
  ErrorCode gone;
  socket.send(asio::buffer(answer), 0, gone);  // a new socket has room for it
  socket.shutdown(Socket::shutdown_send, gone);
}

}  // namespace

// But for the atomic, its members belong to the thread that calls run().
class HttpServer::Listener {
 public:
  explicit Listener(int most) : most_(most) {}

  int open(const std::string& host, int port) {
    ErrorCode error;
    for (const auto& entry : Tcp::resolver(io_).resolve(host, std::to_string(port), Tcp::resolver::passive, error)) {
      acceptor_ = Tcp::acceptor(io_);
      acceptor_.open(entry.endpoint().protocol(), error);
      if (!error) acceptor_.set_option(Tcp::acceptor::reuse_address(true), error);
      if (!error) acceptor_.bind(entry.endpoint(), error);
      if (!error) acceptor_.listen(Tcp::acceptor::max_listen_connections, error);
      if (!error || error == asio::error::address_in_use) break;
    }
    if (error) fail("cannot listen on {} port {}: {}. Choose another --host or --port.", host, port, error.message());
    on_loopback = is_loopback(acceptor_.local_endpoint().address().to_string());
    return acceptor_.local_endpoint().port();
  }

  void run(const std::function<void(Exchange&)>& handle) {
    handle_ = handle;
    const auto stays = asio::make_work_guard(io_);
    accept_next();
    io_.run();
  }

  void drain() {
    draining = true;
    asio::post(io_, [this] {
      acceptor_.close();
      stop_if_done();
    });
  }

  std::atomic<bool> draining = false;
  bool on_loopback = true;

 private:
  void accept_next() {
    if (!acceptor_.is_open()) return;
    acceptor_.async_accept([this](ErrorCode error, Socket socket) {
      if (!error) admit(std::move(socket));
      // A failure is most often a lack of descriptors, which passes.
      pause_.expires_after(std::chrono::milliseconds(error ? 100 : 0));
      pause_.async_wait([this](ErrorCode /*cancelled*/) { accept_next(); });
    });
  }

  void admit(Socket socket) {
    if (std::ssize(threads_) == most_) return turn_away(socket);
    ErrorCode gone;
    socket.set_option(Tcp::no_delay(true), gone);
    const auto own = threads_.emplace(threads_.end());
    try {
      *own = std::thread([this, own](Socket client) { serve(std::move(client), own); }, std::move(socket));
    } catch (const std::system_error&) {
      threads_.erase(own);
    }
  }

  void serve(Socket socket, std::list<std::thread>::iterator own) {
    try {
      serve_connection(std::move(socket), handle_, draining);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): one connection's failure must not end the server
    }
    asio::post(io_, [this, own] {
      own->join();
      threads_.erase(own);
      stop_if_done();
    });
  }

  void stop_if_done() {
    if (!acceptor_.is_open() && threads_.empty()) io_.stop();
  }

  int most_;
  asio::io_context io_;
  Tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::function<void(Exchange&)> handle_;
  std::list<std::thread> threads_;
};

HttpServer::HttpServer(int most_connections) : listener_(std::make_unique<Listener>(most_connections)) {}
HttpServer::~HttpServer() = default;

int HttpServer::open(const std::string& host, int port) { return listener_->open(host, port); }
bool HttpServer::listens_on_loopback() const { return listener_->on_loopback; }
void HttpServer::run(const std::function<void(Exchange&)>& handle) { listener_->run(handle); }
void HttpServer::drain() { listener_->drain(); }
bool HttpServer::is_draining() const { return listener_->draining; }

bool is_loopback(const std::string& address) {
  ErrorCode error;
  const asio::ip::address parsed = asio::ip::make_address(address, error);
  if (!error && parsed.is_v6() && parsed.to_v6().is_v4_mapped())
    return asio::ip::make_address_v4(asio::ip::v4_mapped, parsed.to_v6()).is_loopback();
  return !error && parsed.is_loopback();
}

}  // namespace ds::serve
// NOLINTEND(bugprone-unused-return-value)
