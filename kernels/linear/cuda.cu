// A linear layer is cuBLAS's work, but for the bias.
#include "kernels/base/cuda/launch.cuh"
#include "kernels/base/cuda/matrix.h"
#include "kernels/linear/linear.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void add_bias(int64_t count, int64_t width, const float* __restrict__ bias, float* y) {
  for (const int64_t i : grid_stride(count)) y[i] += bias[i % width];
}

}  // namespace

void run(CudaStream& stream, const LinearForward& a) {
  set_product(stream, matrix(a.x), matrix(a.weight).t(), a.y.as<float>());
  if (!a.bias.given()) return;
  launch(stream, add_bias, grid_for(a.y.size()), a.y.size(), a.y.cols, a.bias.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const LinearBackward& a) {
  if (a.dx.given()) set_product(stream, matrix(a.dy), matrix(a.weight), a.dx.as<float>());
  if (a.dweight.given()) add_product(stream, matrix(a.dy).t(), matrix(a.x), a.dweight.as<float>());
  if (a.dbias.given()) add_column_sums(stream, matrix(a.dy), a.dbias.as<float>());
}

}  // namespace ds::kernels
