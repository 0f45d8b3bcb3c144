// A block transposes one row, which is small enough for the L1 cache to absorb the strided reads.
#include "kernels/base/cuda/launch.cuh"
#include "kernels/transpose/transpose.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void transpose_rows(int outer, int inner, const float* __restrict__ x, float* y) {
  const int64_t first = int64_t{blockIdx.x} * outer * inner;
  for (const int k : block_stride(outer * inner)) y[first + k] = x[first + k % outer * inner + k / outer];
}

}  // namespace

void run(CudaStream& stream, const TransposeRows& a) {
  launch(stream, transpose_rows, block_per_row(a.x.rows, a.x.cols), a.outer, a.inner, a.x.as<float>(), a.y.as<float>());
}

}  // namespace ds::kernels
