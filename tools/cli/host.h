// What this machine, or the container on it, allows the process.
#pragma once

#include <cstdint>

namespace ds::cli {

// `sharers` processes divide the machine, unless a launcher has already bound each to cores of its own.
int available_cores(int sharers);
int64_t available_memory_mib();

}  // namespace ds::cli
