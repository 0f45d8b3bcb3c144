#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

namespace ds::serve {

// Who works on a device. Long work takes a turn for each batch, and all brief work that is then waiting goes before the
// next such turn. So brief work waits for one batch of long work at most, and neither kind can starve.
class Turns {
 public:
  enum class Lane { brief, lengthy };

  // It holds the device while it lasts, if it is true.
  class Turn {
   public:
    // Waits, and asks `gives_up` now and then, and whenever the device changes hands.
    Turn(Turns& turns, Lane lane, const std::function<bool()>& gives_up = nullptr)
        : turns_(turns), lane_(lane), is_held_(turns.take(lane, gives_up)) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      if (is_held_) turns_.release(lane_);
    }
    explicit operator bool() const { return is_held_; }

    // Lets the others work, does `meanwhile`, and waits for the device again.
    void step_aside(const std::function<void()>& meanwhile);

   private:
    Turns& turns_;
    Lane lane_;
    bool is_held_;
  };

  bool is_wanted() const;

 private:
  bool take(Lane lane, const std::function<bool()>& gives_up);
  void release(Lane lane);
  bool is_next(int64_t ticket) const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<int64_t> brief_, lengthy_;  // the tickets of those who wait
  int64_t next_ticket_ = 0, first_late_ticket_ = 0;
  bool is_busy_ = false;
};

}  // namespace ds::serve
