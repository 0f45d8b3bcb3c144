#pragma once

#include "tests/tools/support/process.h"

namespace ds::test {

// The files that a machine of 64 cores would show of its control groups, in a temporary folder.
class PretendHost {
 public:
  // Lines of /proc/self/mountinfo. Many clusters have version 1, beside an empty version 2.
  static constexpr const char* kVersion2 = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw\n";
  static constexpr const char* kVersion1 =
      "31 24 0:27 / /sys/fs/cgroup ro - tmpfs tmpfs ro,mode=755\n"
      "32 31 0:28 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw\n"
      "33 31 0:29 / /sys/fs/cgroup/cpuset rw shared:6 - cgroup cgroup rw,cpuset\n"
      "34 31 0:30 / /sys/fs/cgroup/cpu,cpuacct rw shared:7 - cgroup cgroup rw,cpu,cpuacct\n"
      "35 31 0:31 / /sys/fs/cgroup/memory rw shared:8 - cgroup cgroup rw,memory\n";

  explicit PretendHost(std::string_view mounts);

  const std::filesystem::path& root() const { return root_.path(); }
  // Of a file under /sys/fs/cgroup.
  void set(const std::string& file, const std::string& value) const;

  // Starts a command that may use enter(), as any user may where user namespaces are allowed.
  static Words with_own_users() { return {"unshare", "--user", "--map-root-user"}; }
  // Starts a program that sees these files, and `groups` as its /proc/self/cgroup. No other process is affected.
  Words enter(const std::string& groups) const;
  // Why that cannot be done here, if so.
  std::string problem() const;

 private:
  TempDir root_;
};

}  // namespace ds::test
