#include "tests/tools/mpi/namespaces.h"

#include <fmt/format.h>
#include <unistd.h>

namespace ds::test {
namespace {

constexpr int kHub = 0;
constexpr const char* kSubnet = "10.77.0.";

Finished shell(const std::string& script) { return run({"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin\n" + script}); }

}  // namespace

NamespaceCluster::NamespaceCluster(int machines) : machines_(machines) {
  std::string script = fmt::format(R"(
      unshare --uts true
      ip netns add {0}
      ip -n {0} link set lo up
      ip -n {0} link add name hub type bridge
      ip -n {0} address add {1}254/24 dev hub
      ip -n {0} link set dev hub up)",
                                   space(kHub), kSubnet);
  for (int machine = 1; machine <= machines; ++machine) {
    script += fmt::format(R"(
        ip netns add {1}
        ip -n {0} link add name port{2} type veth peer name eth0 netns {1}
        ip -n {0} link set dev port{2} master hub up
        ip -n {1} address add {3}{2}/24 dev eth0
        ip -n {1} link set dev eth0 up
        ip -n {1} link set lo up)",
                          space(kHub), space(machine), machine, kSubnet);
  }
  if (const Finished made = shell(script); made.status != 0) problem_ = "cannot make network namespaces: " + made.err;

  // mpirun calls this as it would call ssh: with an address, then a command for the shell.
  const auto agent = dir_.write("agent", fmt::format(R"(#!/bin/sh
      machine=${{1##*.}}
      shift
      PATH=$PATH:/usr/sbin:/sbin
      exec ip netns exec dsengine-{}-$machine unshare --uts sh -c "hostname node$machine; $*")",
                                                     getpid()));
  std::filesystem::permissions(agent, std::filesystem::perms::owner_all);
}

NamespaceCluster::~NamespaceCluster() {
  for (int machine = kHub; machine <= machines_; ++machine) shell("ip netns delete " + space(machine));
}

std::string NamespaceCluster::space(int machine) const { return fmt::format("dsengine-{}-{}", getpid(), machine); }

Words NamespaceCluster::mpirun() const {
  Words hosts;
  for (int machine = 1; machine <= machines_; ++machine) hosts.push_back(kSubnet + std::to_string(machine));
  return Words{"sh", "-c", "PATH=$PATH:/usr/sbin:/sbin exec ip netns exec \"$@\"", "sh", space(kHub), "mpirun"} +
         Words{"--host", fmt::format("{}", fmt::join(hosts, ",")), "--mca", "plm_rsh_agent", dir_ / "agent"};
}

}  // namespace ds::test
