#pragma once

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

}  // namespace ds::test
