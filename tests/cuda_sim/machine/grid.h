// Runs a kernel: one block at a time, each CUDA thread on a fiber, blocks and threads in a seeded random order.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tests/cuda_sim/machine/memory.h"
#include "tests/cuda_sim/shim/device_calls.h"

namespace ds::sim {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxBlockThreads = 1024;
inline constexpr size_t kDefaultSharedBytes = size_t{48} << 10;
inline constexpr size_t kMaxSharedBytes = size_t{64} << 10;  // with opt-in, on the smallest GPU that we support

struct Grid {
  const void* kernel;
  void (*invoke)(const void* closure);
  Range closure;
  dim3 blocks, threads;
  size_t shared_bytes;
  uint64_t number;  // varies the order from launch to launch
};

void run_grid(const Grid& grid);

}  // namespace ds::sim
