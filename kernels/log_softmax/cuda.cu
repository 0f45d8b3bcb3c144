// Log-softmax with one warp to a row. A decoder's few rows of a large vocabulary would leave a GPU idle that way, so in
// the forward pass a wide row gets a block.
#include <cmath>

#include "kernels/base/cuda/wide_rows.cuh"
#include "kernels/log_softmax/log_softmax.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void log_softmax(int64_t rows, int width, const float* __restrict__ x, float* y) {
  for (const int64_t row : warp_stride(rows)) {
    const int64_t first = row * width;
    float largest = -INFINITY;
    for (const int k : lane_stride(width)) largest = fmaxf(largest, x[first + k]);
    largest = warp_max(largest);
    float sum = 0;
    for (const int k : lane_stride(width)) sum += expf(x[first + k] - largest);
    const float log_sum = logf(warp_sum(sum));
    for (const int k : lane_stride(width)) y[first + k] = x[first + k] - largest - log_sum;
  }
}

// The row is read three times, but stays in the cache.
__global__ void __launch_bounds__(kLargestBlock)
    log_softmax_of_wide_rows(int width, const float* __restrict__ x, float* y) {
  const int64_t first = int64_t{blockIdx.x} * width;
  float largest = -INFINITY, sum = 0;
  read_columns(x + first, block_stride(width), [&](int /*k*/, float value) { largest = fmaxf(largest, value); });
  largest = over_block(largest, -INFINITY, [](float own) { return warp_max(own); });
  read_columns(x + first, block_stride(width), [&](int /*k*/, float value) { sum += expf(value - largest); });
  const float log_sum = logf(over_block(sum, 0.0F, [](float own) { return warp_sum(own); }));
  read_columns(x + first, block_stride(width), [&](int k, float value) { y[first + k] = value - largest - log_sum; });
}

__global__ void log_softmax_gradient(int64_t rows, int width, const float* __restrict__ y, const float* __restrict__ dy,
                                     float* dx) {
  for (const int64_t row : warp_stride(rows)) {
    const int64_t first = row * width;
    float sum = 0;
    for (const int k : lane_stride(width)) sum += dy[first + k];
    sum = warp_sum(sum);
    for (const int k : lane_stride(width)) dx[first + k] = dy[first + k] - expf(y[first + k]) * sum;
  }
}

}  // namespace

void run(CudaStream& stream, const LogSoftmaxForward& a) {
  constexpr int64_t kWidestForAWarp = 512;
  if (a.x.cols > kWidestForAWarp) {
    return launch(stream, log_softmax_of_wide_rows, block_per_wide_row<float>(a.x.rows, a.x.cols), a.x.cols,
                  a.x.as<float>(), a.y.as<float>());
  }
  launch(stream, log_softmax, warp_per_row(a.x.rows), a.x.rows, a.x.cols, a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const LogSoftmaxBackward& a) {
  launch(stream, log_softmax_gradient, warp_per_row(a.y.rows), a.y.rows, a.y.cols, a.y.as<float>(), a.dy.as<float>(),
         a.dx.as<float>());
}

}  // namespace ds::kernels
