#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/error.h"
#include "engine/comm/call_ledger.h"
#include "engine/comm/roster.h"

namespace ds::comm {

// Why a run ends early.
struct Failure {
  std::string text;
  bool wrong_usage = false;
  bool process_lost = false;  // so there is no point in waiting for all to agree
  bool found_here = true;     // rather than heard from another process
  double time = 0;
};

// What a communicator throws once its run has failed.
class Abandoned : public Error {
 public:
  using Error::Error;
};

// What the ranks of one process share: a barrier, the record of their calls, and the first failure. A rank is given
// here by its seat, which is its place among the ranks of this process.
class Team {
 public:
  Team(Roster roster, double timeout_seconds);

  const Roster& roster() const { return roster_; }
  int seats() const { return roster_.ranks_of(roster_.own_process()); }
  int rank_at(int seat) const { return roster_.first_rank(roster_.own_process()) + seat; }
  double timeout() const { return timeout_; }
  // Seconds since the start, not counting time for which the process was suspended.
  double now() const { return now_; }

  // Announces a rank's next call, without waiting. Throws if it contradicts another rank's.
  void enter(int seat, const Call& call);
  // Waits for all seats; the last to arrive first runs `once`. Either all of them return or all of them throw.
  void meet(int seat, const std::function<void()>& once = {});
  // The same, but it never gives up. It follows work, which must not throw, on the memory of other ranks.
  void meet_without_fail(int seat);
  // Returns when `done` does. `done` is told how long this has taken, and throws if that is too long.
  void poll(int seat, const std::function<bool(double seconds)>& done);
  // How long a wait may take when no rank is known to be at fault: a little longer than it takes to find one.
  double last_resort() const { return timeout_ + 2; }

  // Only the first failure is kept, and the first loss of a process.
  void report(Failure failure);
  std::optional<Failure> failure() const;
  // Whether ranks are to give up. This comes a moment after a failure, so that calls which the failed rank has already
  // made can finish, and the others reach the same error if they are going to.
  bool abandoned() const { return abandoned_; }
  void throw_if_abandoned() const;

  // For the supervisor: moves the clock on, and reports a rank that is overdue.
  void tick(double seconds);
  // Each process checks its calls against those of the first rank of the process before it.
  std::vector<Call> take_calls_for_next_process();
  void enter_for_previous_process(const Call& call);

 private:
  void arrive(int seat, const std::function<void()>& once, bool may_give_up);
  // These need the lock.
  std::optional<std::string> record(int member, const Call& call);
  std::string member_name(int member) const;
  void report_overdue_ranks();
  void keep_first(Failure failure);

  const Roster roster_;
  const double timeout_;
  std::atomic<double> now_ = 0;
  std::atomic<bool> abandoned_ = false;
  std::atomic<int64_t> meetings_ = 0;
  std::vector<std::atomic<bool>> waiting_;  // a rank that waits for others is never the one at fault

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  int arrived_ = 0;
  CallLedger ledger_;  // its members are the seats, then the previous process if there is one
  std::vector<Call> unsent_calls_;
  std::optional<Failure> failure_;
};

}  // namespace ds::comm
