// Sockets belong to one thread, which runs the io_context. A connection's own thread has it start each operation, and
// waits for the end.
#pragma once

#include <utility>  // Boost 1.74 needs it first

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <chrono>
#include <functional>
#include <future>
#include <memory>

// NOLINTBEGIN(bugprone-unused-return-value): Asio also gives an error in the argument
namespace ds::serve {

using Socket = boost::asio::ip::tcp::socket;
using ErrorCode = boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kLongestStall{30};

struct Outcome {
  ErrorCode error;
  size_t bytes = 0;
};

// One type of handler for all operations, so that each is compiled once.
struct Completion {
  std::shared_ptr<std::promise<Outcome>> outcome;

  void operator()(ErrorCode error, size_t bytes = 0) const { outcome->set_value({error, bytes}); }
};

// Past the deadline the operation is cancelled, and the socket stays open.
inline Outcome perform(Socket& socket, Clock::time_point deadline, const std::function<void(Completion)>& start) {
  const auto on_io_thread = [&](const std::function<void()>& action) {
    const auto task = std::make_shared<std::packaged_task<void()>>(action);
    std::future<void> ended = task->get_future();
    boost::asio::post(socket.get_executor(), [task] { (*task)(); });
    ended.get();
  };
  const Completion done{std::make_shared<std::promise<Outcome>>()};
  std::future<Outcome> outcome = done.outcome->get_future();
  on_io_thread([&] { start(done); });
  // An operation of several steps may be between two of them, and miss one cancellation.
  for (; outcome.wait_until(deadline) != std::future_status::ready;
       deadline = Clock::now() + std::chrono::milliseconds(10)) {
    on_io_thread([&] {
      ErrorCode closed;
      socket.cancel(closed);
    });
  }
  return outcome.get();
}

}  // namespace ds::serve
// NOLINTEND(bugprone-unused-return-value)
