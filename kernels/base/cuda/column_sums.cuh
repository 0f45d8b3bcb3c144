// Sums down the columns of a matrix, in f64 and in an order that depends on its shape alone.
#pragma once

#include "kernels/base/cuda/launch.cuh"

namespace ds::kernels::cuda {
namespace detail {

constexpr int kRowsAtOnce = kBlock / kWarp;

// A block sums kWarp columns of every gridDim.y-th group of rows.
template <int kSums, class Terms, class Store>
__global__ __launch_bounds__(kBlock, 4) void sum_slab(int64_t rows, int64_t columns, Terms terms, Store store) {
  __shared__ double of_warp[kSums][kRowsAtOnce][kWarp];
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const int64_t column = int64_t{blockIdx.x} * kWarp + lane();
  double sums[kSums] = {};
  if (column < columns) {
    for (int64_t row = blockIdx.y * kRowsAtOnce + warp; row < rows; row += gridDim.y * kRowsAtOnce) {
      terms(row, column, sums);
    }
  }
  for (int k = 0; k < kSums; ++k) of_warp[k][warp][lane()] = sums[k];
  __syncthreads();
  if (warp != 0 || column >= columns) return;
  for (int k = 0; k < kSums; ++k) {
    for (int other = 1; other < kRowsAtOnce; ++other) sums[k] += of_warp[k][other][lane()];
  }
  store(column, sums);
}

// The slabs' sums, [slabs, kSums, columns]: the first stage's store and the second stage's terms.
template <int kSums>
struct SlabSums {
  double* data;
  int64_t columns;

  __device__ void operator()(int64_t column, const double* sums) const {
    for (int k = 0; k < kSums; ++k) data[(blockIdx.y * kSums + k) * columns + column] = sums[k];
  }
  __device__ void operator()(int64_t slab, int64_t column, double* sums) const {
    for (int k = 0; k < kSums; ++k) sums[k] += data[(slab * kSums + k) * columns + column];
  }
};

}  // namespace detail

// terms(row, column, double* sums) adds one element's terms into sums[0..kSums). store(column, const double* sums) is
// then called once for each column, even if there are no rows.
template <int kSums, class Terms, class Store>
void sum_columns(CudaStream& stream, int64_t rows, int64_t columns, const Terms& terms, const Store& store) {
  constexpr int64_t kBlocksWanted = 1024;
  constexpr int64_t kFewestRows = 128;  // of a slab
  if (columns == 0) return;
  const auto across = static_cast<unsigned>(ceil_div(columns, kWarp));
  const auto slabs = static_cast<unsigned>(std::min(rows / kFewestRows, kBlocksWanted / across));
  if (slabs <= 1) return launch(stream, detail::sum_slab<kSums, Terms, Store>, {across}, rows, columns, terms, store);

  using SlabSums = detail::SlabSums<kSums>;
  const Buffer memory = stream.allocate_array<double>(slabs * kSums * columns);
  const SlabSums partial{memory.as<double>(), columns};
  launch(stream, detail::sum_slab<kSums, Terms, SlabSums>, {dim3(across, slabs)}, rows, columns, terms, partial);
  launch(stream, detail::sum_slab<kSums, SlabSums, Store>, {across}, slabs, columns, partial, store);
}

}  // namespace ds::kernels::cuda
