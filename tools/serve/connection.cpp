#include "tools/serve/connection.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace ds::serve {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLargestHead = 32768;
constexpr auto kLongestIdle = 5s;
constexpr auto kLongestHeadTime = 10s;
constexpr auto kLongestStall = 30s;
constexpr auto kLongestLinger = 5s;

}  // namespace

// Closing with unread bytes would reset the connection, and a client that is still sending would miss the answer.
Connection::~Connection() {
  if (!in_step_ && !ran_out_of_time_ && ::shutdown(socket_, SHUT_WR) == 0) {
    const auto until = Clock::now() + kLongestLinger;
    bool more = true;
    while (more && Clock::now() < until)
      more = wait_for(POLLIN, until) && ::recv(socket_, buffer_.data(), buffer_.size(), 0) > 0;
  }
  ::close(socket_);
}

bool Connection::wait_for(short events, Clock::time_point until) const {
  pollfd watched{.fd = socket_, .events = events};
  int ready = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
    ready = ::poll(&watched, 1, static_cast<int>(std::max<int64_t>(left.count(), 0)));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

bool Connection::await_request(const std::atomic<bool>& stopping) {
  const auto until = Clock::now() + kLongestIdle;
  while (buffered_from_ == buffered_to_ && !wait_for(POLLIN, Clock::now() + 100ms)) {
    if (stopping || Clock::now() >= until) return false;
  }
  bytes_allowed_ = kLargestHead;
  deadline_ = Clock::now() + kLongestHeadTime;
  in_step_ = false;
  return true;
}

void Connection::allow_body(size_t bytes, double seconds) {
  bytes_allowed_ = bytes;
  deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

bool Connection::client_has_left() const { return wait_for(POLLRDHUP, Clock::now()); }

bool Connection::is_readable() const {
  return buffered_from_ < buffered_to_ ||
         (Clock::now() < deadline_ && wait_for(POLLIN, std::min(deadline_, Clock::now() + kLongestStall)));
}

bool Connection::is_writable() const { return wait_for(POLLOUT, Clock::now() + kLongestStall); }

ssize_t Connection::read(char* bytes, size_t count) {
  if (bytes_allowed_ == 0) return -1;
  if (buffered_from_ == buffered_to_) {
    ran_out_of_time_ = !is_readable();
    if (ran_out_of_time_) return -1;
    const ssize_t received = ::recv(socket_, buffer_.data(), buffer_.size(), 0);
    if (received <= 0) return received;
    buffered_from_ = 0;
    buffered_to_ = static_cast<size_t>(received);
  }
  count = std::min({count, buffered_to_ - buffered_from_, bytes_allowed_});
  std::memcpy(bytes, buffer_.data() + buffered_from_, count);
  buffered_from_ += count;
  bytes_allowed_ -= count;
  return static_cast<ssize_t>(count);
}

ssize_t Connection::write(const char* bytes, size_t count) {
  for (size_t sent = 0; sent < count;) {
    if (!is_writable()) return -1;
    const ssize_t now = ::send(socket_, bytes + sent, count - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (now < 0 && errno != EAGAIN && errno != EINTR) return -1;
    sent += static_cast<size_t>(std::max<ssize_t>(now, 0));
  }
  return static_cast<ssize_t>(count);
}

}  // namespace ds::serve
