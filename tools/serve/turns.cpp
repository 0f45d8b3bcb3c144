#include "tools/serve/turns.h"

#include <chrono>
#include <exception>

namespace ds::serve {

void Turns::Turn::step_aside(const std::function<void()>& meanwhile) {
  turns_.release(lane_);
  std::exception_ptr thrown;
  try {
    meanwhile();
  } catch (...) {
    thrown = std::current_exception();  // unwinding the work frees the device's memory, so it needs the turn too
  }
  turns_.take(lane_, nullptr);
  if (thrown) std::rethrow_exception(thrown);
}

bool Turns::is_wanted() const {
  const std::lock_guard lock(mutex_);
  return !brief_.empty() || !lengthy_.empty();
}

bool Turns::is_next(int64_t ticket) const {
  const bool brief_goes = !brief_.empty() && (lengthy_.empty() || brief_.front() < first_late_ticket_);
  return !is_busy_ && ticket == (brief_goes ? brief_ : lengthy_).front();
}

bool Turns::take(Lane lane, const std::function<bool()>& gives_up) {
  std::unique_lock lock(mutex_);
  std::deque<int64_t>& line = lane == Lane::brief ? brief_ : lengthy_;
  const int64_t ticket = line.emplace_back(next_ticket_++);
  bool stays = true;
  while (stays && !is_next(ticket)) {
    changed_.wait_for(lock, std::chrono::milliseconds(100));
    stays = !gives_up || !gives_up();
  }
  std::erase(line, ticket);
  if (stays) is_busy_ = true;
  if (!stays && !is_busy_) changed_.notify_all();
  return stays;
}

void Turns::release(Lane lane) {
  const std::lock_guard lock(mutex_);
  is_busy_ = false;
  if (lane == Lane::lengthy) first_late_ticket_ = next_ticket_;
  changed_.notify_all();
}

}  // namespace ds::serve
