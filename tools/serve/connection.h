#pragma once

#include <httplib.h>

#include <array>
#include <atomic>
#include <chrono>

namespace ds::serve {

// A client's socket, which bounds the bytes and the time that a request may take. cpp-httplib's own bounds neither.
class Connection : public httplib::Stream {
 public:
  explicit Connection(int socket) : socket_(socket) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override;

  // Waits for another request to begin, and lets its head through. False if none comes, or `stopping` is set first.
  bool await_request(const std::atomic<bool>& stopping);
  void allow_body(size_t bytes, double seconds);
  bool ran_out_of_time() const { return ran_out_of_time_; }
  bool ran_out_of_bytes() const { return bytes_allowed_ == 0; }
  bool client_has_left() const;

  // Whether the next bytes would be a request's first. While they are not, the connection cannot be used again.
  bool is_in_step() const { return in_step_; }
  void set_in_step(bool in_step) { in_step_ = in_step; }

  bool is_readable() const override;
  bool is_writable() const override;
  ssize_t read(char* bytes, size_t count) override;
  ssize_t write(const char* bytes, size_t count) override;
  // Nothing here asks who is at either end.
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

 private:
  using Clock = std::chrono::steady_clock;

  bool wait_for(short events, Clock::time_point until) const;

  int socket_;
  std::array<char, 16384> buffer_{};
  size_t buffered_from_ = 0, buffered_to_ = 0, bytes_allowed_ = 0;
  Clock::time_point deadline_;
  bool in_step_ = true, ran_out_of_time_ = false;
};

}  // namespace ds::serve
