#pragma once

#include <string>
#include <vector>

namespace ds::comm {

// Who takes part in a run. Ranks are numbered by process, then by each process's list of devices.
class Roster {
 public:
  struct Process {
    std::string host;  // empty when there is only one process
    std::vector<std::string> devices;
  };

  Roster(std::vector<Process> processes, int own_process);

  int processes() const { return static_cast<int>(processes_.size()); }
  int own_process() const { return own_process_; }
  // The processes form a ring, in which each watches the one before it.
  int previous_process() const { return (own_process_ + processes() - 1) % processes(); }
  int next_process() const { return (own_process_ + 1) % processes(); }

  int ranks() const { return first_ranks_.back(); }
  int first_rank(int process) const { return first_ranks_[process]; }
  int ranks_of(int process) const { return first_ranks_[process + 1] - first_ranks_[process]; }

  // "rank 2 (cuda:0)", or among several processes "rank 2 (cuda:0 on node7)".
  std::string rank_name(int rank) const;
  // "the process of rank 2 (cuda:0 on node7) and rank 3 (cuda:1 on node7)"
  std::string process_name(int process) const;

 private:
  std::vector<Process> processes_;
  int own_process_;
  std::vector<int> first_ranks_{0};
};

}  // namespace ds::comm
