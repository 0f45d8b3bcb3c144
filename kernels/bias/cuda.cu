// A bias with one block to a row. Bound by memory bandwidth.
#include "kernels/base/cuda/launch.cuh"
#include "kernels/base/cuda/matrix.h"
#include "kernels/bias/bias.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void shift_row(int width, const float* __restrict__ x, const float* __restrict__ bias, float* y) {
  const int64_t first = int64_t{blockIdx.x} * width;
  for (const int c : block_stride(width)) y[first + c] = x[first + c] + bias[c];
}

}  // namespace

void run(CudaStream& stream, const BiasForward& a) {
  launch(stream, shift_row, block_per_row(a.x.rows, a.x.cols), a.x.cols, a.x.as<float>(), a.bias.as<float>(),
         a.y.as<float>());
}

void run(CudaStream& stream, const BiasBackward& a) { add_column_sums(stream, matrix(a.dy), a.dbias.as<float>()); }

}  // namespace ds::kernels
