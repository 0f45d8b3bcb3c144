#pragma once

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
inline const Words kOnLoopback =
    Words{"mpirun", "--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"} + kEverywhere;

}  // namespace ds::test
