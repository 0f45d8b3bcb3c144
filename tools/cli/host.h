// What this machine, and the job or the container on it, allow the process.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/cli/cgroups.h"

namespace ds::cli {

// The CPUs of this process's affinity mask.
std::vector<int> allowed_cpus();
// Those of its control groups, and the machine's memory.
std::vector<GroupLimit> host_limits();

// The shares of process `own`, given the above for each of the run's processes on this machine. A CPU or a limit is
// divided only among the processes that have it. A share is at least 1.
int share_of_cores(const std::vector<std::vector<int>>& cpus, const std::vector<std::vector<GroupLimit>>& limits,
                   size_t own);
int64_t share_of_memory_mib(const std::vector<std::vector<GroupLimit>>& limits, size_t own);

// For a process that runs alone.
int available_cores();
int64_t available_memory_mib();

}  // namespace ds::cli
