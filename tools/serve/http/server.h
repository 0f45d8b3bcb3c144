// HTTP and WebSocket through Boost.Beast, whose headers stay in this folder.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tools/serve/http/exchange.h"

namespace ds::serve {

// Each connection has a thread, on which its requests are handled.
class HttpServer {
 public:
  explicit HttpServer(int most_connections);
  ~HttpServer();

  // Returns the port. Throws if it cannot be had.
  int open(const std::string& host, int port);
  bool listens_on_loopback() const;
  // Returns once drain() has been called and every connection has ended.
  void run(const std::function<void(Exchange&)>& handle);
  // From any thread.
  void drain();
  bool is_draining() const;

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

// For a numeric address.
bool is_loopback(const std::string& address);

}  // namespace ds::serve
