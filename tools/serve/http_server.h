#pragma once

#include <httplib.h>

#include <atomic>
#include <string>

#include "tools/serve/connection.h"

namespace ds::serve {

// cpp-httplib's server with a bound on its connections, a long listen backlog, and a stop that lets requests finish.
class HttpServer : public httplib::Server {
 public:
  explicit HttpServer(int most_connections);

  // Returns the port. Throws if it cannot be had.
  int open(const std::string& host, int port);
  bool listens_on_loopback() const { return listens_on_loopback_; }
  // Returns once drain() has been called and every connection has ended.
  void run();
  // From any thread.
  void drain();
  bool is_draining() const { return draining_; }

  // That of the request which this thread is handling.
  static Connection& connection();

 private:
  bool process_and_close_socket(socket_t socket) override;

  std::atomic<bool> draining_ = false, ended_ = false;
  bool listens_on_loopback_ = true;
};

}  // namespace ds::serve
