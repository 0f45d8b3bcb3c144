// Runs a kernel: one block at a time, each CUDA thread on a fiber, blocks and threads in a seeded random order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/cuda_sim/machine/memory.h"
#include "tests/cuda_sim/shim/device_calls.h"
#include "tests/cuda_sim/shim/instructions.h"

namespace ds::sim {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxBlockThreads = 1024;
inline constexpr size_t kDefaultSharedBytes = size_t{48} << 10;

// With opt-in, on the smallest GPU of the simulated generation.
size_t max_shared_bytes();
// The virtual architecture whose code that GPU runs.
int ptx_version();

struct Grid {
  const void* kernel;
  void (*invoke)(const void* closure);
  Range closure;
  dim3 blocks, threads;
  size_t shared_bytes;
  uint64_t number;  // varies the order from launch to launch
};

void run_grid(const Grid& grid);

// The rest is for the instructions of a running kernel.

void require_ampere(const char* instruction, Site site);
bool in_shared_memory(Range range);

// Waits until all 32 lanes have made this call from the same place, and runs `operation` once, on the operands of all.
using LaneOperands = std::array<const void*, kWarpSize>;
using WarpOperation = void (*)(const LaneOperands&);
void whole_warp_call(WarpOperation operation, const void* operands, Site site);

// The running thread's. None may be left when its block ends.
struct CopiesInFlight {
  std::vector<AsyncCopy> started, committed;
};
CopiesInFlight& own_copies();

}  // namespace ds::sim
