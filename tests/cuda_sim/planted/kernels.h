// Kernels that hold one bug each when `planted` is true, and are correct otherwise.
#pragma once

namespace ds::sim::planted {

// Which instrumentation the kernels were compiled with.
enum class Build { plain, checked, asan };
Build build();

inline constexpr int kCount = 64;
using Kernel = void(bool planted, const float* x, float* y);

// In one block of kCount threads, with kCount floats of dynamic shared memory, these reverse x into y.
Kernel barrier_before_reading, barrier_before_overwriting, barrier_between_lanes, barriers_in_branches,
    barrier_in_a_branch, lane_leaves_early, shuffle_from_outside_the_mask, write_past_the_end, write_before_the_start,
    write_far_past_the_end, read_past_the_end, read_before_the_start, dynamic_shared_overrun, static_shared_overrun,
    unwritten_shared, misaligned_double, misaligned_float4;
// So do these, with the instructions of ptx.h.
Kernel read_before_the_wait, wait_without_a_barrier, wait_without_a_commit, misaligned_copy, swapped_half,
    misaligned_row, row_in_global_memory, lane_misses_a_product, products_in_branches;
// In kCount blocks of one thread, so do these.
Kernel blocks_share_an_output, shared_memory_of_an_earlier_block;
// In one block of kCount threads, this sets every y to the sum of x.
Kernel missing_atomic;

struct Pointers {
  const float* x;
  float* y;
};

// These are correct. They take one thread for each element.
void copy(const float* x, float* y);
void copy_through_struct(Pointers pointers);
// Writes, for each thread, a row of kWarpResults values.
inline constexpr int kWarpResults = 7;
void warp_calls(float* y);
// Adds 1 to the element that the thread's place in a three-dimensional grid selects.
void count_threads(float* y);

}  // namespace ds::sim::planted
