// Reading control groups, and dividing a machine among processes.
#include <gmock/gmock.h>

#include <fstream>
#include <numeric>

#include "tests/tools/support/pretend_host.h"
#include "tools/cli/devices.h"
#include "tools/cli/host.h"

namespace ds::test::host_share_test {
namespace {

using cli::GroupLimit;
using ::testing::ElementsAre;

std::string mib(int64_t count) { return std::to_string(count << 20); }

std::vector<int> cpus(int first, int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::vector<GroupLimit> limits_in(const PretendHost& host, const std::string& groups) {
  std::ofstream(host.root() / "proc/self/cgroup") << groups << '\n';
  return cli::cgroup_limits(host.root());
}

// The cores and the MiB of a process that has 64 CPUs to itself.
std::pair<int, int> allowance(const PretendHost& host, const std::string& groups) {
  const std::vector<GroupLimit> limits = limits_in(host, groups);
  return {cli::share_of_cores({cpus(0, 64)}, {limits}, 0), static_cast<int>(cli::share_of_memory_mib({limits}, 0))};
}

TEST(Cgroups, TheLeastLimitAlongThePathCounts) {
  const PretendHost host(PretendHost::kVersion2);
  host.set("a.slice/cpu.max", "250000 100000");
  host.set("a.slice/memory.max", mib(900));
  host.set("a.slice/job:1/cpu.max", "800000 100000");
  host.set("a.slice/job:1/memory.max", mib(500));
  host.set("a.slice/job:1/task/cpu.max", "max 100000");
  host.set("a.slice/job:1/task/memory.max", "max");
  host.set("a.slice/job:2/memory.high", mib(100));
  EXPECT_EQ(allowance(host, "0::/a.slice/job:1/task"), std::pair(3, 500));
  EXPECT_EQ(allowance(host, "0::/a.slice/job:2"), std::pair(3, 100));
  EXPECT_EQ(allowance(host, "0::/a.slice/removed"), std::pair(3, 900));
}

TEST(Cgroups, Version1HasAPathForEachController) {
  const PretendHost host(PretendHost::kVersion1);
  for (const auto& [group, quota] :
       {std::pair{"", "-1"}, {"job/", "200000"}, {"job/step/", "-1"}, {"other/", "1000"}}) {
    host.set(std::string("cpu,cpuacct/") + group + "cpu.cfs_quota_us", quota);
    host.set(std::string("cpu,cpuacct/") + group + "cpu.cfs_period_us", "50000");
  }
  host.set("memory/memory.limit_in_bytes", "9223372036854771712");
  host.set("memory/slurm/memory.limit_in_bytes", mib(700));
  host.set("memory/slurm/job/memory.limit_in_bytes", mib(800));
  EXPECT_EQ(allowance(host, "5:cpuset:/other\n4:memory:/slurm/job\n2:cpu,cpuacct:/job/step\n0::/"), std::pair(4, 700));
}

TEST(Cgroups, AContainerSeesOnlyItsPartOfTheHierarchy) {
  const PretendHost host("40 30 0:31 /pod/a\\134x2db /sys/fs/cgroup/the\\040memory ro - cgroup cgroup rw,memory\n");
  host.set("the memory/memory.limit_in_bytes", mib(600));
  host.set("the memory/inner/memory.limit_in_bytes", mib(200));
  EXPECT_EQ(allowance(host, "4:memory:/pod/a\\x2db"), std::pair(64, 600));
  EXPECT_EQ(allowance(host, "4:memory:/pod/a\\x2db/inner"), std::pair(64, 200));
  EXPECT_EQ(allowance(host, "4:memory:/pod/inner"), std::pair(64, 600));
  host.set("the memory/memory.stat", "cache 4096\nhierarchical_memory_limit " + mib(300) + "\ntotal_cache 4096");
  EXPECT_EQ(allowance(host, "4:memory:/pod/a\\x2db"), std::pair(64, 300));
}

TEST(Cgroups, WhatCannotBeReadLimitsNothing) {
  EXPECT_TRUE(cli::cgroup_limits(TempDir().path()).empty());
  const PretendHost host(std::string("cut short\n\n") + PretendHost::kVersion2);
  host.set("job/cpu.max", "100000 0");
  host.set("job/memory.max", "");
  EXPECT_TRUE(limits_in(host, "0::/job").empty());
  EXPECT_TRUE(limits_in(host, "nonsense").empty());
}

TEST(HostShare, ACpuIsDividedAmongTheProcessesThatMayUseIt) {
  const auto shares = [](const std::vector<std::vector<int>>& masks) {
    std::vector<int> cores(masks.size());
    for (size_t own = 0; own < masks.size(); ++own) {
      cores[own] = cli::share_of_cores(masks, std::vector<std::vector<GroupLimit>>(masks.size()), own);
    }
    return cores;
  };
  EXPECT_THAT(shares({cpus(0, 8), cpus(8, 24)}), ElementsAre(8, 24));
  EXPECT_THAT(shares({cpus(0, 16), cpus(16, 16), cpus(0, 16)}), ElementsAre(8, 16, 8));  // bound to sockets
  EXPECT_THAT(shares({cpus(0, 8), cpus(4, 8)}), ElementsAre(6, 6));
  EXPECT_EQ(shares(std::vector(6, cpus(0, 12))), std::vector(6, 2));
  EXPECT_EQ(shares(std::vector(3, cpus(0, 2))), std::vector(3, 1));
}

TEST(HostShare, ALimitIsDividedAmongTheProcessesUnderIt) {
  const PretendHost host(PretendHost::kVersion2);
  host.set("job/cpu.max", "1200000 100000");
  host.set("job/memory.max", mib(900));
  host.set("job/memory.high", mib(600));
  host.set("job/small/cpu.max", "200000 100000");
  host.set("job/small/memory.max", mib(100));
  host.set("apart/memory.max", mib(50));
  const std::vector limits = {limits_in(host, "0::/job/small"), limits_in(host, "0::/job"),
                              limits_in(host, "0::/apart")};
  const std::vector masks(3, cpus(0, 63));
  const auto share = [&](size_t own) {
    return std::pair(cli::share_of_cores(masks, limits, own), static_cast<int>(cli::share_of_memory_mib(limits, own)));
  };
  EXPECT_EQ(share(0), std::pair(2, 100));
  EXPECT_EQ(share(1), std::pair(6, 300));
  EXPECT_EQ(share(2), std::pair(21, 50));
}

TEST(HostShare, GpusAreDividedAmongTheProcessesThatSeeTheSameOnes) {
  const auto shares = [](const std::vector<std::vector<cli::GpuId>>& seen) {
    Words lists(seen.size());
    for (size_t own = 0; own < seen.size(); ++own) {
      for (const Device device : cli::share_of_gpus(seen, own)) lists[own] += std::to_string(device.index());
    }
    return lists;
  };
  EXPECT_THAT(shares({{1, 2, 3, 4}, {5, 6, 7, 8}}), ElementsAre("0123", "0123"));
  EXPECT_THAT(shares({{1, 2, 3}, {}, {1, 2, 3}, {4}}), ElementsAre("0", "", "12", "0"));
  EXPECT_THAT(shares({{1, 2}, {1, 2}, {1, 2}}), ElementsAre("0", "1", "0"));
  EXPECT_THAT(shares({{1, 2, 3, 4}, {4, 3, 2, 1}}), ElementsAre("01", "10"));  // the same, numbered otherwise
}

}  // namespace
}  // namespace ds::test::host_share_test
