#include "tests/tools/support/pretend_host.h"

namespace ds::test {

PretendHost::PretendHost(std::string_view mounts) {
  root_.write("proc/self/mountinfo", mounts);
  root_.write("online", "0-63\n");
  std::filesystem::create_directories(root_ / "sys/fs/cgroup");
}

void PretendHost::set(const std::string& file, const std::string& value) const {
  root_.write("sys/fs/cgroup/" + file, value + '\n');
}

Words PretendHost::enter(const std::string& groups) const {
  const std::string script = R"(
      own=$(mktemp -p "$0")
      echo "$1" > "$own"
      mount --bind "$0/online" /sys/devices/system/cpu/online
      mount --bind "$0/sys/fs/cgroup" /sys/fs/cgroup
      mount --bind "$own" /proc/$$/cgroup
      mount --bind "$0/proc/self/mountinfo" /proc/$$/mountinfo
      shift
      exec "$@")";
  return {"unshare", "--mount", "sh", "-ec", script, root(), groups};
}

std::string PretendHost::problem() const {
  const Finished tried = run(Words{"env"} + with_own_users() + enter("0::/") + Words{"true"});
  return tried.status == 0 ? "" : "cannot make a mount namespace: " + tried.err;
}

}  // namespace ds::test
