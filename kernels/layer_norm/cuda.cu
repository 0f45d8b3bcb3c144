// Layer normalisation with one warp to a row. Passes after the first find the row in the L1 cache.
#include <cmath>

#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/base/cuda/reduce.cuh"
#include "kernels/layer_norm/layer_norm.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void normalize(int64_t rows, int width, const float* __restrict__ x, const float* __restrict__ residual,
                          const float* __restrict__ weight, const float* __restrict__ bias, float* y, float* normalized,
                          float* inverse_deviations) {
  for (const int64_t row : warp_stride(rows)) {
    const int64_t first = row * width;
    const auto input = [&](int k) { return residual != nullptr ? x[first + k] + residual[first + k] : x[first + k]; };
    float sum = 0, squares = 0;
    for (const int k : lane_stride(width)) sum += input(k);
    const float mean = warp_sum(sum) / static_cast<float>(width);
    for (const int k : lane_stride(width)) squares += (input(k) - mean) * (input(k) - mean);
    const float inverse_deviation = 1 / sqrtf(warp_sum(squares) / static_cast<float>(width) + kLayerNormEpsilon);
    if (normalized != nullptr && lane() == 0) inverse_deviations[row] = inverse_deviation;
    for (const int k : lane_stride(width)) {
      const float value = (input(k) - mean) * inverse_deviation;
      if (normalized != nullptr) normalized[first + k] = value;
      y[first + k] = value * weight[k] + bias[k];
    }
  }
}

__global__ void normalize_gradient(int64_t rows, int width, const float* __restrict__ normalized,
                                   const float* __restrict__ inverse_deviations, const float* __restrict__ weight,
                                   const float* __restrict__ dy, float* dx) {
  for (const int64_t row : warp_stride(rows)) {
    const int64_t first = row * width;
    float plain = 0, along = 0;
    for (const int k : lane_stride(width)) {
      const float g = dy[first + k] * weight[k];
      plain += g;
      along += g * normalized[first + k];
    }
    plain = warp_sum(plain) / static_cast<float>(width);
    along = warp_sum(along) / static_cast<float>(width);
    for (const int k : lane_stride(width)) {
      dx[first + k] = (dy[first + k] * weight[k] - plain - normalized[first + k] * along) * inverse_deviations[row];
    }
  }
}

struct ParameterTerms {
  const float *normalized, *dy;
  int64_t width;

  __device__ void operator()(int64_t row, int64_t column, double* sums) const {
    const int64_t i = row * width + column;
    sums[0] += dy[i] * normalized[i];
    sums[1] += dy[i];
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
  launch(stream, normalize, warp_per_row(a.x.rows), a.x.rows, a.x.cols, a.x.as<float>(), a.residual.as<float>(),
         a.weight.as<float>(), a.bias.as<float>(), a.y.as<float>(), a.normalized.as<float>(),
         a.inverse_deviation.as<float>());
}

void run(CudaStream& stream, const LayerNormBackward& a) {
  launch(stream, normalize_gradient, warp_per_row(a.dy.rows), a.dy.rows, a.dy.cols, a.normalized.as<float>(),
         a.inverse_deviation.as<float>(), a.weight.as<float>(), a.dy.as<float>(), a.dx.as<float>());
  sum_columns<2>(stream, a.dy.rows, a.dy.cols, ParameterTerms{a.normalized.as<float>(), a.dy.as<float>(), a.dy.cols},
                 AddToParameters{a.dweight.as<float>(), a.dbias.as<float>()});
}

}  // namespace ds::kernels
