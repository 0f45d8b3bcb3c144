// Log-softmax with one warp to a row, which suits alphabets and subword vocabularies alike.
#include <cmath>

#include "kernels/base/cuda/reduce.cuh"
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
  launch(stream, log_softmax, warp_per_row(a.x.rows), a.x.rows, a.x.cols, a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const LogSoftmaxBackward& a) {
  launch(stream, log_softmax_gradient, warp_per_row(a.y.rows), a.y.rows, a.y.cols, a.y.as<float>(), a.dy.as<float>(),
         a.dx.as<float>());
}

}  // namespace ds::kernels
