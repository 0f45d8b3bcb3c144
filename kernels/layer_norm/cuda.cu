// The plain layer normalisation, with one warp to a row of any width. Passes after the first find it in the L1 cache.
#include <cmath>

#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/reduce.cuh"
#include "kernels/layer_norm/cuda_composed.h"
#include "kernels/layer_norm/cuda_fused.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void normalize(int64_t rows, int width, FloatsIn x, FloatsIn residual, const float* __restrict__ weight,
                          const float* __restrict__ bias, FloatsOut y, FloatsOut narrow_y, FloatsOut normalized,
                          float* inverse_deviations) {
  for (const int64_t row : warp_stride(rows)) {
    const int64_t first = row * width;
    const auto input = [&](int k) { return x.get(first + k) + (residual ? residual.get(first + k) : 0.0F); };
    float sum = 0, squares = 0;
    for (const int k : lane_stride(width)) sum += input(k);
    const float mean = warp_sum(sum) / static_cast<float>(width);
    for (const int k : lane_stride(width)) {
      const float centred = input(k) - mean;
      squares += centred * centred;
    }
    const float inverse_deviation = 1 / sqrtf(warp_sum(squares) / static_cast<float>(width) + kLayerNormEpsilon);
    if (normalized && lane() == 0) inverse_deviations[row] = inverse_deviation;
    for (const int k : lane_stride(width)) {
      const float value = (input(k) - mean) * inverse_deviation;
      if (normalized) normalized.set(first + k, value);
      y.set(first + k, value * weight[k] + bias[k]);
      if (narrow_y) narrow_y.set(first + k, value * weight[k] + bias[k]);
    }
  }
}

__global__ void normalize_gradient(int64_t rows, int width, FloatsIn normalized,
                                   const float* __restrict__ inverse_deviations, const float* __restrict__ weight,
                                   FloatsIn dy, bool adds, FloatsOut ds) {
  for (const int64_t row : warp_stride(rows)) {
    const int64_t first = row * width;
    float plain = 0, along = 0;
    for (const int k : lane_stride(width)) {
      const float g = dy.get(first + k) * weight[k];
      plain += g;
      along += g * normalized.get(first + k);
    }
    plain = warp_sum(plain) / static_cast<float>(width);
    along = warp_sum(along) / static_cast<float>(width);
    for (const int k : lane_stride(width)) {
      const int64_t i = first + k;
      const float gradient = (dy.get(i) * weight[k] - plain - normalized.get(i) * along) * inverse_deviations[row];
      ds.set(i, adds ? ds.get(i) + gradient : gradient);
    }
  }
}

struct ParameterTerms {
  FloatsIn normalized, dy;
  int64_t width;

  __device__ void operator()(int64_t row, int64_t column, double* sums) const {
    const float gradient = dy.get(row * width + column);
    sums[0] += gradient * normalized.get(row * width + column);
    sums[1] += gradient;
  }
};

struct AddToParameters {
  float *dweight, *dbias;

  __device__ void operator()(int64_t column, const double* sums) const {
    dweight[column] += static_cast<float>(sums[0]);
    dbias[column] += static_cast<float>(sums[1]);
  }
};

}  // namespace

void run(CudaStream& stream, const LayerNormForward& a) {
  if (run_fused(stream, a)) return;
  run_composed(stream, a, [&](const LayerNormForward& b) {
    launch(stream, normalize, warp_per_row(b.x.rows), b.x.rows, b.x.cols, b.x, b.residual, b.weight.as<float>(),
           b.bias.as<float>(), b.y, b.narrow_y, b.normalized, b.inverse_deviation.as<float>());
  });
}

void run(CudaStream& stream, const LayerNormBackward& a) {
  if (run_fused(stream, a)) return;
  run_composed(stream, a, [&](const LayerNormBackward& b) {
    launch(stream, normalize_gradient, warp_per_row(b.dy.rows), b.dy.rows, b.dy.cols, b.normalized,
           b.inverse_deviation.as<float>(), b.weight.as<float>(), b.dy, b.adds_to_ds, b.ds);
  });
  sum_columns<2>(stream, a.dy.rows, a.dy.cols, ParameterTerms{a.normalized, a.dy, a.dy.cols},
                 AddToParameters{a.dweight.as<float>(), a.dbias.as<float>()});
}

}  // namespace ds::kernels
