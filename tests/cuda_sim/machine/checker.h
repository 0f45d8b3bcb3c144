// The access checker. Kernels compiled with -fsanitize=thread report every read and write to it, in place of
// ThreadSanitizer. It faults on races, unwritten shared memory, misalignment, overruns and host pointers.
#pragma once

#include <cstddef>

#include "tests/cuda_sim/machine/memory.h"

namespace ds::sim::checker {

// What a kernel may touch besides device memory and its own stack.
struct LaunchMemory {
  Range arguments, image, static_shared, dynamic_shared;
};

void begin_launch(const LaunchMemory& memory);
void begin_block();
void end_block();
void enter_thread(int thread, Range stack);
void pass_block_barrier();
void pass_warp_barrier(int warp, unsigned mask);

// Does nothing outside a kernel. `code` is the address of the instruction.
void access(const void* address, size_t bytes, size_t alignment, bool write, const void* code);

}  // namespace ds::sim::checker
