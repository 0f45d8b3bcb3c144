// GLU with one block to a row. Bound by memory bandwidth.
#include <cmath>

#include "kernels/base/cuda/launch.cuh"
#include "kernels/base/cuda/sigmoid.cuh"
#include "kernels/gating/gating.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void glu(int width, const float* __restrict__ x, float* y) {
  const int64_t first = int64_t{blockIdx.x} * width;
  for (const int c : block_stride(width)) y[first + c] = x[2 * first + c] * sigmoid(x[2 * first + width + c]);
}

__global__ void glu_gradient(int width, const float* __restrict__ x, const float* __restrict__ dy, float* dx) {
  const int64_t first = int64_t{blockIdx.x} * width;
  for (const int c : block_stride(width)) {
    const int64_t value = 2 * first + c;
    const float gate = sigmoid(x[value + width]), passed = dy[first + c] * gate;
    dx[value] = passed;
    dx[value + width] = passed * x[value] * (1 - gate);
  }
}

}  // namespace

void run(CudaStream& stream, const GluForward& a) {
  launch(stream, glu, block_per_row(a.y.rows, a.y.cols), a.y.cols, a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const GluBackward& a) {
  launch(stream, glu_gradient, block_per_row(a.dy.rows, a.dy.cols), a.dy.cols, a.x.as<float>(), a.dy.as<float>(),
         a.dx.as<float>());
}

}  // namespace ds::kernels
