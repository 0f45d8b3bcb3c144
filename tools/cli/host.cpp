#include "tools/cli/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

namespace ds::cli {
namespace {

int64_t least_share(Resource resource, const std::vector<std::vector<GroupLimit>>& limits, size_t own) {
  int64_t least = INT64_MAX;
  for (const GroupLimit& limit : limits[own]) {
    if (limit.resource != resource) continue;
    const auto sharers = std::count_if(limits.begin(), limits.end(), [&](const std::vector<GroupLimit>& theirs) {
      return std::any_of(theirs.begin(), theirs.end(),
                         [&](const GroupLimit& one) { return one.is_shared_with(limit); });
    });
    least = std::min<int64_t>(least, limit.amount / sharers);
  }
  return least;
}

int64_t share_of_mask(const std::vector<std::vector<int>>& cpus, size_t own) {
  std::map<int, int> sharers;
  for (const std::vector<int>& mask : cpus) {
    for (const int cpu : mask) ++sharers[cpu];
  }
  double share = 1e-6;  // so that six sixths make one
  for (const int cpu : cpus[own]) share += 1.0 / sharers[cpu];
  return static_cast<int64_t>(share);
}

}  // namespace

std::vector<int> allowed_cpus() {
  constexpr int kMostCpus = 8192;  // that Linux can be built for; it refuses a mask that is too short for the machine
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> mask{};
  const bool known = sched_getaffinity(0, sizeof mask, mask.data()) == 0;
  const int64_t candidates = known ? kMostCpus : sysconf(_SC_NPROCESSORS_ONLN);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < candidates; ++cpu) {
    if (!known || CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<GroupLimit> host_limits() {
  std::vector<GroupLimit> limits = cgroup_limits();
  limits.push_back({.resource = Resource::bytes, .amount = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)});
  return limits;
}

int share_of_cores(const std::vector<std::vector<int>>& cpus, const std::vector<std::vector<GroupLimit>>& limits,
                   size_t own) {
  const int64_t cores = std::min(share_of_mask(cpus, own), least_share(Resource::cores, limits, own));
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t share_of_memory_mib(const std::vector<std::vector<GroupLimit>>& limits, size_t own) {
  return std::max<int64_t>(least_share(Resource::bytes, limits, own) >> 20, 1);
}

int available_cores() { return share_of_cores({allowed_cpus()}, {host_limits()}, 0); }

int64_t available_memory_mib() { return share_of_memory_mib({host_limits()}, 0); }

}  // namespace ds::cli
