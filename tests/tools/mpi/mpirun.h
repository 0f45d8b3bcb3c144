#pragma once

#include <fmt/format.h>

#include <filesystem>

#include "tests/tools/support/process.h"

namespace ds::test {

inline const Words kEverywhere = {"--allow-run-as-root",
                                  "--oversubscribe",
                                  "--bind-to",
                                  "none",
                                  "--timeout",
                                  "60",
                                  "--mca",
                                  "pml",
                                  "ob1",
                                  "--mca",
                                  "btl",
                                  "self,tcp"};
// Open MPI 5, which launches through PRRTE, refuses to do that on the loopback interface alone.
inline const Words kOnLoopback =
    Words{"mpirun", "--mca", "btl_tcp_if_include", "lo"} +
    (std::filesystem::exists("/usr/bin/prte") ? Words() : Words{"--mca", "oob_tcp_if_include", "lo"}) + kEverywhere;

// mpirun's words for one process of each command. Its own `A : B` crashes Debian 13's Open MPI 5.0.7.
inline Words one_process_each(const std::vector<Words>& commands) {
  std::string script = "case $OMPI_COMM_WORLD_RANK in";
  Words arguments;
  for (size_t process = 0; process < commands.size(); ++process) {
    script += fmt::format(" {}) exec", process);
    for (const std::string& word : commands[process]) {
      arguments.push_back(word);
      script += fmt::format(" \"${{{}}}\"", arguments.size());
    }
    script += ";;";
  }
  return Words{"-n", std::to_string(commands.size()), "sh", "-c", script + " esac", "sh"} + arguments;
}

}  // namespace ds::test
