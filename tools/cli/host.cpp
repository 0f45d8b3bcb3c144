#include "tools/cli/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace ds::cli {

int available_cores(int sharers) {
  int64_t machine = sysconf(_SC_NPROCESSORS_ONLN);
  int64_t quota = 0, period = 0;
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  if (limit >> quota >> period && quota > 0 && period > 0) machine = std::min(machine, (quota + period - 1) / period);
  cpu_set_t allowed;
  const int64_t bound = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : machine;
  return static_cast<int>(std::max<int64_t>(std::min(bound, machine / sharers), 1));
}

int64_t available_memory_mib() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t container = 0;
  if (std::ifstream("/sys/fs/cgroup/memory.max") >> container) bytes = std::min(bytes, container);
  return bytes >> 20;
}

}  // namespace ds::cli
