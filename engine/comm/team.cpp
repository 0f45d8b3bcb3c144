#include "engine/comm/team.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>
#include <utility>

namespace ds::comm {
namespace {

// Ranks in step arrive within this time of each other. A spinning rank yields, in case they share a core.
constexpr std::chrono::microseconds kSpinTime{200};
constexpr std::chrono::microseconds kPollInterval{50};
constexpr double kSecondsToAbandon = 0.2;
// A silent process holds up the ranks of others, so it must be found before they are.
constexpr double kHeadStartOfSilence = 0.5;

template <class Condition>
bool spin_until(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

class Raised {
 public:
  explicit Raised(std::atomic<bool>& flag) : flag_(flag) { flag_ = true; }
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;
  ~Raised() { flag_ = false; }

 private:
  std::atomic<bool>& flag_;
};

}  // namespace

Team::Team(Roster roster, double timeout_seconds)
    : roster_(std::move(roster)),
      timeout_(timeout_seconds),
      waiting_(seats()),
      ledger_(seats() + (roster_.processes() > 1 ? 1 : 0)) {}

void Team::enter(int seat, const Call& call) {
  throw_if_abandoned();
  const std::lock_guard lock(mutex_);
  if (seat == 0 && roster_.processes() > 1) unsent_calls_.push_back(call);
  if (const std::optional<std::string> mismatch = record(seat, call)) throw Abandoned(*mismatch);
}

void Team::enter_for_previous_process(const Call& call) {
  const std::lock_guard lock(mutex_);
  record(seats(), call);
}

std::vector<Call> Team::take_calls_for_next_process() {
  const std::lock_guard lock(mutex_);
  return std::exchange(unsent_calls_, {});
}

std::optional<std::string> Team::record(int member, const Call& call) {
  const std::optional<CallLedger::Entry> other = ledger_.record(member, call, now_);
  if (!other) return std::nullopt;
  std::string text = fmt::format("the ranks are out of step at their call {}: {} {}, but {} {}", other->number + 1,
                                 member_name(other->member), other->call.text(), member_name(member), call.text());
  keep_first({.text = text});
  return text;
}

std::string Team::member_name(int member) const {
  return roster_.rank_name(member < seats() ? rank_at(member) : roster_.first_rank(roster_.previous_process()));
}

void Team::meet(int seat, const std::function<void()>& once) { arrive(seat, once, /*may_give_up=*/true); }

void Team::meet_without_fail(int seat) { arrive(seat, {}, /*may_give_up=*/false); }

void Team::arrive(int seat, const std::function<void()>& once, bool may_give_up) {
  const Raised waiting(waiting_[seat]);
  const auto gives_up = [&] { return may_give_up && abandoned_; };
  std::unique_lock lock(mutex_);
  const int64_t meeting = meetings_;
  const auto complete = [&] { return meetings_ != meeting; };
  if (!gives_up() && ++arrived_ == seats()) {
    if (once) once();
    arrived_ = 0;
    ++meetings_;
    lock.unlock();
    changed_.notify_all();
    return;
  }
  lock.unlock();
  if (spin_until(complete)) return;
  lock.lock();
  changed_.wait(lock, [&] { return complete() || gives_up(); });
  if (!complete()) throw Abandoned(failure_->text);
}

void Team::poll(int seat, const std::function<bool(double)>& done) {
  const Raised waiting(waiting_[seat]);
  const double start = now_;
  if (spin_until([&] { return done(0); })) return;
  while (!done(now_ - start)) {
    throw_if_abandoned();
    std::this_thread::sleep_for(kPollInterval);
  }
}

void Team::report(Failure failure) {
  const std::lock_guard lock(mutex_);
  keep_first(std::move(failure));
}

void Team::keep_first(Failure failure) {
  failure.time = now_;
  if (!failure_) {
    failure_ = std::move(failure);
  } else if (failure.process_lost && !failure_->process_lost) {
    // NCCL may notice a death first, without saying whose.
    failure_->text += "\nAlso, " + failure.text;
    failure_->process_lost = true;
    failure_->time = now_;
  }
}

std::optional<Failure> Team::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Team::throw_if_abandoned() const {
  if (abandoned_) throw Abandoned(failure()->text);
}

void Team::tick(double seconds) {
  const std::lock_guard lock(mutex_);
  now_ = now_ + seconds;
  if (!failure_) return report_overdue_ranks();
  if (failure_->process_lost || now_ - failure_->time >= kSecondsToAbandon) {
    abandoned_ = true;
    changed_.notify_all();
  }
}

void Team::report_overdue_ranks() {
  const double limit = timeout_ + (roster_.processes() > 1 ? kHeadStartOfSilence : 0);
  // Only those furthest behind: the others may be held up by them, inside a call to their GPU.
  std::optional<CallLedger::Entry> earliest;
  std::vector<std::string> names;
  for (int seat = 0; seat < seats(); ++seat) {
    const std::optional<CallLedger::Entry> owed = ledger_.owed_by(seat);
    if (!owed || waiting_[seat] || now_ - owed->time <= limit) continue;
    if (!earliest || owed->number < earliest->number) {
      earliest = owed;
      names.clear();
    }
    if (owed->number == earliest->number) names.push_back(member_name(seat));
  }
  if (!earliest) return;
  keep_first({.text = fmt::format("{} stalled: the other ranks have waited for more than {} s. If that is not unusual "
                                  "for this work, raise --rank-timeout.",
                                  fmt::join(names, " and "), timeout_)});
}

}  // namespace ds::comm
