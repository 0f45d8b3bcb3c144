// What the rest of the simulator tells a DryRun.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tests/cuda_sim/machine/memory.h"

namespace ds::sim::dry_run {

bool is_on();

// Counts a copy or a library call that moves that many bytes.
void count(const std::string& name, size_t bytes);
// Counts a copy, and says whether to make it. Kernels need their tables, which are small.
bool count_copy(const std::string& name, size_t bytes, int times_moved);

// Counts a kernel by running a sample of its blocks.
void count_kernel(Range arguments, uint64_t blocks, const std::function<void(uint64_t block)>& run_block);
// What those blocks do.
void note_access(Range range, bool write);

}  // namespace ds::sim::dry_run
