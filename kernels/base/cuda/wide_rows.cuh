// For kernels that give a block to each row of scores. A decoder has only a few such rows, each of up to 100,000
// classes, so one block must keep many loads under way. A row is aligned only to its element.
#pragma once

#include "kernels/base/cuda/reduce.cuh"

namespace ds::kernels::cuda {

constexpr int kLargestBlock = 1024;
constexpr int kLoadsInFlight = 8;

// For a kernel that calls over_block() on values of type T.
template <class T>
Grid block_per_wide_row(int64_t rows, int64_t width) {
  const int64_t warps = std::clamp<int64_t>(ceil_div(width, kWarp * kLoadsInFlight), 1, kLargestBlock / kWarp);
  return {.blocks = static_cast<unsigned>(rows),
          .threads = static_cast<unsigned>(warps * kWarp),
          .shared_bytes = warps * sizeof(T)};
}

// Calls visit(column, value) for each of `columns`, in their order.
template <class Visit>
__device__ void read_columns(const float* row, Strided<int> columns, const Visit& visit) {
  for (int first = columns.first; first < columns.last; first += kLoadsInFlight * columns.step) {
    float values[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) values[i] = row[min(first + i * columns.step, columns.last - 1)];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (first + i * columns.step < columns.last) visit(first + i * columns.step, values[i]);
    }
  }
}

// Combines the values of all threads of a block, and gives each the result. `over_warp` does the same for a warp, and
// `none` changes no result.
template <class T, class OverWarp>
__device__ T over_block(T value, T none, const OverWarp& over_warp) {
  value = over_warp(value);
  if (blockDim.x == kWarp) return value;
  T* of_warp = dynamic_shared<T>();
  if (lane() == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = static_cast<unsigned>(lane()) < blockDim.x / kWarp ? of_warp[lane()] : none;
  __syncthreads();  // before the next call writes
  return over_warp(value);
}

}  // namespace ds::kernels::cuda
