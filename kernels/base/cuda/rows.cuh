// Row kernels. A thread keeps a Pack of neighbouring columns and walks down the rows, so it never divides, and can sum
// its columns on the way.
#pragma once

#include <array>
#include <bit>
#include <functional>

#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/launch.cuh"

namespace ds::kernels::cuda {

// Whether all of these can be taken a whole unit at a time. Those that were left out can.
template <class... Views>
bool in_whole_units(const Views&... views) {
  const auto fits = [](const auto& view) {
    return reinterpret_cast<uintptr_t>(view.data) % 16 == 0 &&
           (view.cols == 1 ? view.rows : view.cols) % kNarrowUnit == 0;
  };
  return (fits(views) && ...);
}

// kNarrowUnit if rows of that width in all of these allow it, or 1.
template <class... Views>
int pack_width(int64_t cols, const Views&... views) {
  return cols % kNarrowUnit == 0 && in_whole_units(views...) ? kNarrowUnit : 1;
}

enum class Summing { no, yes };

// For a kernel that takes `pack` columns from own_column() on, in the rows of row_stride(). Each value of blockIdx.y is
// a slab of rows. There are fewer slabs if each must store its column sums.
inline Grid over_rows(int64_t rows, int64_t cols, int pack, Summing summing = Summing::no) {
  if (rows == 0 || cols == 0) return {.blocks = 0};
  const auto covering = [](int64_t count, int64_t most) {
    return static_cast<unsigned>(std::bit_ceil(static_cast<uint64_t>(std::min(count, most))));
  };
  const int64_t packs = ceil_div(cols, pack);
  const unsigned across = covering(packs, kBlock / covering(rows, kBlock / kWarp)),
                 down = covering(rows, kBlock / across);
  const int64_t tiles = ceil_div(packs, across);
  const int64_t fewest_rows = summing == Summing::yes ? 8 : 1, blocks_wanted = summing == Summing::yes ? 1024 : 8192;
  const int64_t slabs = std::min(ceil_div(rows, down * fewest_rows), ceil_div(blocks_wanted, tiles));
  return {.blocks = dim3(tiles, slabs), .threads = dim3(across, down)};
}

// It may lie past the last one.
template <int N>
__device__ int64_t own_column() {
  return (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * N;
}

__device__ inline Strided<int64_t> row_stride(int64_t rows) {
  return {int64_t{blockIdx.y} * blockDim.y + threadIdx.y, rows, int64_t{gridDim.y} * blockDim.y};
}

// Every thread of the block must call this. Those of its first row get the sums of their columns.
template <int N>
__device__ Pack<N> sum_down_block(Pack<N> sums) {
  __shared__ Pack<N> of_thread[kBlock];
  of_thread[threadIdx.y * blockDim.x + threadIdx.x] = sums;
  __syncthreads();
  for (unsigned y = 1; threadIdx.y == 0 && y < blockDim.y; ++y) sums = sums + of_thread[y * blockDim.x + threadIdx.x];
  __syncthreads();
  return sums;
}

// Column sums that a row kernel makes beside its result, such as the gradient of a bias.
struct SlabTotals {
  static constexpr int kMost = 3;

  std::array<float*, kMost> totals;  // each of [cols] and added into, or null
  int64_t cols;
  float* of_slabs = nullptr;  // [slabs, kMost, cols]; null if there is only one

  // Every thread of the block must call this, with its own rows' sums.
  template <int kWhich, int N>
  __device__ void add(int64_t column, Pack<N> sums) const {
    if (totals[kWhich] == nullptr) return;
    if (blockDim.y > 1) sums = sum_down_block(sums);
    if (threadIdx.y != 0 || column >= cols) return;
    if (of_slabs != nullptr) return FloatsOut(of_slabs).store((blockIdx.y * kMost + kWhich) * cols + column, sums);
#pragma unroll
    for (int k = 0; k < N; ++k) totals[kWhich][column + k] += sums[k];
  }
};

// Calls `launch` with `sums` ready for a kernel on that grid, and then adds up the slabs in a fixed order.
void sum_over_slabs(CudaStream& stream, const Grid& grid, SlabTotals sums,
                    const std::function<void(const SlabTotals&)>& launch);

}  // namespace ds::kernels::cuda
