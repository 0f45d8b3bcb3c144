// Launching a kernel, and dealing out elements to its threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/base/cuda/launch_hook.h"
#include "kernels/base/cuda/status.h"
#include "kernels/base/cuda/stream.h"

namespace ds::kernels::cuda {

constexpr int kWarp = 32;
constexpr int kBlock = 256;

struct Grid {
  dim3 blocks;
  dim3 threads = kBlock;
  size_t shared_bytes = 0;  // at most 48 KiB, which every GPU grants unasked
};

__host__ __device__ constexpr int64_t ceil_div(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

// For a kernel that loops over grid_stride(count). The cap is several waves of the largest GPU.
inline Grid grid_for(int64_t count) {
  return {.blocks = static_cast<unsigned>(std::min<int64_t>(ceil_div(count, kBlock), 8192))};
}

// For a kernel whose blocks each take one row, blockIdx.x, and loop over block_stride(width).
inline Grid block_per_row(int64_t rows, int64_t width) {
  return {.blocks = static_cast<unsigned>(rows),
          .threads = static_cast<unsigned>(std::clamp<int64_t>(ceil_div(width, kWarp) * kWarp, kWarp, kBlock))};
}

// For a kernel whose warps loop over warp_stride(rows).
inline Grid warp_per_row(int64_t rows) { return grid_for(rows * kWarp); }

// Queues `kernel`, converting each argument to its parameter's type. An empty grid does nothing.
template <class... Params>
void launch(CudaStream& stream, void (*kernel)(Params...), const Grid& grid, std::type_identity_t<Params>... params) {
  if (grid.blocks.x == 0 || grid.blocks.y == 0 || grid.blocks.z == 0) return;
  void* arguments[] = {&params...};
  check(enqueue_kernel(kernel, grid.blocks, grid.threads, arguments, grid.shared_bytes, stream.native()),
        "launching a kernel");
}

// first, first + step, ... below end, for a range-based for.
template <class Index>
struct Strided {
  Index first, last, step;

  __device__ Strided begin() const { return *this; }
  __device__ Index end() const { return last; }
  __device__ Index operator*() const { return first; }
  __device__ void operator++() { first += step; }
  __device__ bool operator!=(Index limit) const { return first < limit; }
};

// This thread's share of [0, count), among all threads of a one-dimensional grid.
__device__ inline Strided<int64_t> grid_stride(int64_t count) {
  return {int64_t{blockIdx.x} * blockDim.x + threadIdx.x, count, int64_t{gridDim.x} * blockDim.x};
}

// This thread's share of [0, count), among the threads of its block along x.
__device__ inline Strided<int> block_stride(int count) {
  return {static_cast<int>(threadIdx.x), count, static_cast<int>(blockDim.x)};
}

// This warp's share of [0, count), among all warps of a one-dimensional grid.
__device__ inline Strided<int64_t> warp_stride(int64_t count) {
  const Strided<int64_t> threads = grid_stride(count);
  return {threads.first / kWarp, count, threads.step / kWarp};
}

__device__ inline int lane() { return static_cast<int>(threadIdx.x % kWarp); }

// This lane's share of [0, count), among the lanes of its warp.
__device__ inline Strided<int> lane_stride(int count) { return {lane(), count, kWarp}; }

}  // namespace ds::kernels::cuda
