#include "engine/comm/roster.h"

#include <fmt/format.h>

#include <algorithm>

namespace ds::comm {

Roster::Roster(std::vector<Process> processes, int own_process)
    : processes_(std::move(processes)), own_process_(own_process) {
  for (const Process& process : processes_) first_ranks_.push_back(ranks() + static_cast<int>(process.devices.size()));
}

std::string Roster::rank_name(int rank) const {
  const auto process = std::upper_bound(first_ranks_.begin(), first_ranks_.end(), rank) - first_ranks_.begin() - 1;
  const auto& [host, devices] = processes_[process];
  return fmt::format("rank {} ({}{})", rank, devices[rank - first_ranks_[process]], host.empty() ? "" : " on " + host);
}

std::string Roster::process_name(int process) const {
  std::vector<std::string> names(ranks_of(process));
  for (int index = 0; index < ranks_of(process); ++index) names[index] = rank_name(first_rank(process) + index);
  return fmt::format("the process of {}", fmt::join(names, " and "));
}

}  // namespace ds::comm
