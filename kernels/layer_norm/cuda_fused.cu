// Dropout, residual and LayerNorm with one block to a row, which stays in its threads' registers, a unit in each. Bound
// by memory bandwidth. A block of the backward pass takes many rows, and sums the parameters' gradients as it goes.
#include <cmath>

#include "kernels/base/cuda/reduce.cuh"
#include "kernels/base/cuda/rows.cuh"
#include "kernels/epilogue/cuda_dropout.cuh"
#include "kernels/layer_norm/cuda_fused.h"

namespace ds::kernels::cuda {
namespace {

constexpr int kMostRowThreads = 512;
using RowPart = Pack<kNarrowUnit>;

// Means over a row, for all threads of its block together. Calls take turns in two places, so one barrier is enough.
class RowMeans {
 public:
  __device__ explicit RowMeans(float per_column) : per_column_(per_column) {}

  template <int kCount>
  __device__ Pack<kCount> of(const RowPart (&terms)[kCount]) {
    __shared__ Pack<kCount> of_warp[2][kMostRowThreads / kWarp];
    Pack<kCount> sums = pack_of<kCount>([&](int which) {
      float sum = 0;
#pragma unroll
      for (int k = 0; k < kNarrowUnit; ++k) sum += terms[which][k];
      return warp_sum(sum);
    });
    if (blockDim.x > kWarp) {
      turn_ ^= 1;
      if (lane() == 0) of_warp[turn_][threadIdx.x / kWarp] = sums;
      __syncthreads();
      sums = of_warp[turn_][0];
      for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) sums = sums + of_warp[turn_][warp];
    }
    return sums * per_column_;
  }

 private:
  float per_column_;
  int turn_ = 0;
};

struct NormRows {
  int64_t rows, cols;
  float per_column;
  RowDropout dropout;
  FloatsIn weight;
};

__global__ __launch_bounds__(kMostRowThreads) void add_and_normalize(NormRows n, FloatsIn x, FloatsIn residual,
                                                                     FloatsIn bias, FloatsOut s, FloatsOut y,
                                                                     FloatsOut narrow_y, FloatsOut normalized,
                                                                     float* inverse_deviations) {
  const int64_t column = own_column<kNarrowUnit>();
  const bool inside = column < n.cols;
  RowMeans means(n.per_column);
  for (const int64_t row : row_stride(n.rows)) {
    const int64_t i = row * n.cols + column;
    const FetchedUnit of_x = x.fetch(i, inside), of_residual = residual.fetch(i, inside && residual);
    const RowDropout::Mask mask = n.dropout.mask_at(row, column);
    RowPart value = of_residual.widened() + n.dropout(of_x.widened(), mask);
    if (inside && s) s.store(i, value);
    const float mean = means.of<1>({value})[0];
    if (inside) value = pack_of<kNarrowUnit>([&](int k) { return value[k] - mean; });
    const float inverse_deviation = rsqrtf(means.of<1>({value * value})[0] + kLayerNormEpsilon);
    if (!inside) continue;
    value = value * inverse_deviation;
    if (normalized) normalized.store(i, value);
    if (normalized && column == 0) inverse_deviations[row] = inverse_deviation;
    value = value * n.weight.load<kNarrowUnit>(column) + bias.load<kNarrowUnit>(column);
    y.store(i, value);
    if (narrow_y) narrow_y.store(i, value);
  }
}

__global__ __launch_bounds__(kMostRowThreads) void add_and_normalize_gradient(
    NormRows n, FloatsIn normalized, const float* __restrict__ inverse_deviations, FloatsIn dy, bool adds_to_ds,
    FloatsOut ds, FloatsOut dx, SlabTotals totals) {
  const int64_t column = own_column<kNarrowUnit>();
  const bool inside = column < n.cols;
  const RowPart weight = n.weight.fetch(column, inside).widened();
  RowPart dweight{}, dbias{}, dx_sums{};
  RowMeans means(n.per_column);
  for (const int64_t row : row_stride(n.rows)) {
    const int64_t i = row * n.cols + column;
    const FetchedUnit before = ds.fetch(i, inside && adds_to_ds), of_normalized = normalized.fetch(i, inside),
                      of_dy = dy.fetch(i, inside);
    const float inverse_deviation = inverse_deviations[row];
    const RowDropout::Mask mask = n.dropout.mask_at(row, column);
    const RowPart unit = of_normalized.widened();
    RowPart g = of_dy.widened();
    dweight = dweight + g * unit;
    dbias = dbias + g;
    g = g * weight;
    const Pack<2> mean = means.of<2>({g, g * unit});
    if (!inside) continue;
    g = before.widened() +
        pack_of<kNarrowUnit>([&](int k) { return (g[k] - mean[0] - unit[k] * mean[1]) * inverse_deviation; });
    if (ds) ds.store(i, g);
    if (!dx) continue;
    g = n.dropout(g, mask);
    dx.store(i, g);
    dx_sums = dx_sums + g;
  }
  totals.add<0>(column, dweight);
  totals.add<1>(column, dbias);
  totals.add<2>(column, dx_sums);
}

bool fits_a_block(const CudaStream& stream, int64_t cols, int pack) {
  return stream.has_fast_kernels() && pack == kNarrowUnit && cols <= int64_t{kMostRowThreads} * kNarrowUnit;
}

Grid block_to_a_row(int64_t slabs, int64_t cols) {
  return {.blocks = dim3(1, slabs), .threads = dim3(ceil_div(cols / kNarrowUnit, kWarp) * kWarp)};
}

NormRows norm_rows(CudaStream& stream, const In& x, const EpilogueRule& rule, const In& weight) {
  return {x.rows, x.cols, 1 / static_cast<float>(x.cols), row_dropout(stream, rule, x.cols), weight};
}

}  // namespace

bool run_fused(CudaStream& stream, const LayerNormForward& a) {
  const int pack = pack_width(a.x.cols, a.x, a.residual, a.weight, a.bias, a.s, a.y, a.narrow_y, a.normalized);
  if (!fits_a_block(stream, a.x.cols, pack)) return false;
  launch(stream, add_and_normalize, block_to_a_row(std::min<int64_t>(a.x.rows, 65535), a.x.cols),
         norm_rows(stream, a.x, a.rule, a.weight), a.x, a.residual, a.bias, a.s, a.y, a.narrow_y, a.normalized,
         a.inverse_deviation.as<float>());
  return true;
}

bool run_fused(CudaStream& stream, const LayerNormBackward& a) {
  constexpr int64_t kFewestRows = 8, kMostSlabs = 1024;
  if (!fits_a_block(stream, a.dy.cols, pack_width(a.dy.cols, a.normalized, a.weight, a.dy, a.ds, a.dx))) return false;
  if (a.dy.rows == 0) return true;
  const Grid grid = block_to_a_row(std::min(ceil_div(a.dy.rows, kFewestRows), kMostSlabs), a.dy.cols);
  const SlabTotals sums{{a.dweight.as<float>(), a.dbias.as<float>(), a.dx_sums.as<float>()}, a.dy.cols};
  sum_over_slabs(stream, grid, sums, [&](const SlabTotals& totals) {
    launch(stream, add_and_normalize_gradient, grid, norm_rows(stream, a.dy, a.rule, a.weight), a.normalized,
           a.inverse_deviation.as<float>(), a.dy, a.adds_to_ds, a.ds, a.dx, totals);
  });
  return true;
}

}  // namespace ds::kernels::cuda
