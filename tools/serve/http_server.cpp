#include "tools/serve/http_server.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "common/error.h"
#include "tools/serve/site_policy.h"

namespace ds::serve {
namespace {

thread_local Connection* current_connection = nullptr;
thread_local bool is_connection_thread = false;

// A thread for each connection. One too many is handled on the accepting thread, which only turns it away.
class ConnectionThreads : public httplib::TaskQueue {
 public:
  explicit ConnectionThreads(int most) : most_(most) {}

  void enqueue(std::function<void()> handle) override {
    if (!start(handle)) handle();
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return running_ == 0; });
  }

 private:
  bool start(const std::function<void()>& handle) try {
    const std::lock_guard starting(mutex_);
    if (running_ == most_) return false;
    std::thread([this, handle] {
      is_connection_thread = true;
      handle();
      const std::lock_guard ending(mutex_);
      --running_;
      ended_.notify_all();
    }).detach();
    ++running_;
    return true;
  } catch (const std::system_error&) {
    return false;
  }

  std::mutex mutex_;
  std::condition_variable ended_;
  int most_, running_ = 0;
};

void turn_away(int socket) {
  constexpr std::string_view kBody = R"({"status":"error","message":"the server has too many connections"})";
  const std::string answer = fmt::format(
      "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\n"
      "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      kBody.size(), kBody);
  ::send(socket, answer.data(), answer.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  ::shutdown(socket, SHUT_WR);
  ::close(socket);
}

// In numbers, whatever name it was given by.
std::string address_of(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> text{};
  if (::getsockname(socket, address, &size) != 0 ||
      ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
    fail("cannot tell the address that the server listens on");
  return text.data();
}

}  // namespace

HttpServer::HttpServer(int most_connections) : httplib::Server() {
  new_task_queue = [most_connections] { return new ConnectionThreads(most_connections); };
  set_tcp_nodelay(true);
  // The library's SO_REUSEPORT would let a second server take half of the first one's requests.
  set_socket_options([](socket_t socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  set_post_routing_handler([this](const httplib::Request&, httplib::Response& response) {
    response.headers.erase("Keep-Alive");
    if (!response.has_header("Connection") && (draining_ || !connection().is_in_step()))
      response.set_header("Connection", "close");
  });
}

int HttpServer::open(const std::string& host, int port) {
  errno = 0;
  const int bound = port == 0 ? bind_to_any_port(host) : bind_to_port(host, port) ? port : -1;
  if (bound < 0 || ::listen(svr_sock_, SOMAXCONN) != 0) {
    fail("cannot listen on {} port {}: {}. Choose another --host or --port.", host, port,
         errno != 0 ? std::generic_category().message(errno) : "the host is not known");
  }
  listens_on_loopback_ = is_loopback(address_of(svr_sock_));
  return bound;
}

void HttpServer::run() {
  const bool stopped_on_request = listen_after_bind();
  ended_ = true;
  if (!stopped_on_request) fail("the listening socket failed");
}

void HttpServer::drain() {
  draining_ = true;
  while (!is_running() && !ended_) std::this_thread::yield();  // stop() does nothing before run() has begun
  stop();
}

Connection& HttpServer::connection() { return *current_connection; }

bool HttpServer::process_and_close_socket(socket_t socket) try {
  if (!is_connection_thread) {
    turn_away(socket);
    return false;
  }
  Connection client(socket);
  current_connection = &client;
  // Every answer is made afresh, so a range of one means nothing.
  const auto ignore_ranges = [](httplib::Request& request) { request.ranges.clear(); };
  bool goes_on = true;
  while (goes_on && client.await_request(draining_)) {
    bool client_closes = false;
    goes_on = process_request(client, false, client_closes, ignore_ranges) && !client_closes && client.is_in_step() &&
              !draining_;
  }
  current_connection = nullptr;
  return true;
} catch (const std::exception&) {
  return false;  // one connection's failure must not end the server
}

}  // namespace ds::serve
