#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/comm/process_link.h"
#include "engine/comm/ranks.h"
#include "engine/comm/team.h"

namespace ds::comm {

// Tells the other processes, if there are any, this one's devices, and waits to hear theirs.
Roster introduce(Cluster& cluster, const RankOptions& options);

// Throws for a process that has kept this one from starting its ranks.
[[noreturn]] void give_up_on_absent(ProcessLink& link, int process, double timeout_seconds);

// How the ranks of one process ended. Its bytes travel between processes.
struct Outcome {
  uint64_t common_error = 0;   // the hash of the error that all of them threw alike, or 0
  uint64_t found_failure = 0;  // 1 if the process found a failure itself
};

// Keeps a process in touch with the others, whatever its ranks are doing. It sends a heartbeat to the next process in
// the ring and listens for that of the previous one; failures and outcomes go to all.
class ProcessWatch {
 public:
  // There is no link if there are no other processes.
  ProcessWatch(ProcessLink* link, Team& team) : link_(link), team_(team), outcomes_(team.roster().processes()) {}

  // To be called many times a second. `was_suspended` says that this process has not run for a while.
  void keep_in_touch(bool was_suspended);
  // This process's last word in the run.
  void announce(const Outcome& outcome);
  // By process, once all have been heard.
  std::optional<std::vector<Outcome>> outcomes() const;
  // The first process whose outcome is missing.
  std::string name_unheard() const;

 private:
  void listen();
  void handle(int from, const std::string& note);
  void check_for_silence(bool was_suspended);
  void speak();
  void post_to_all(const std::string& note);

  ProcessLink* link_;
  Team& team_;
  std::vector<std::optional<Outcome>> outcomes_;
  double last_heard_ = 0;  // from the previous process
  double warned_until_ = 0, resuming_until_ = 0;
  bool failure_sent_ = false;
};

}  // namespace ds::comm
