// GELU with one thread to an element. Bound by memory bandwidth.
#include <cmath>

#include "kernels/base/cuda/launch.cuh"
#include "kernels/gelu/gelu.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__device__ float normal_distribution(float x) { return 0.5F * erfcf(-x * kRootOfHalf); }

__global__ void apply_gelu(int64_t count, const float* x, float* y) {
  for (const int64_t i : grid_stride(count)) y[i] = x[i] * normal_distribution(x[i]);
}

__global__ void apply_gelu_slope(int64_t count, const float* __restrict__ x, float* gradient) {
  for (const int64_t i : grid_stride(count))
    gradient[i] *= normal_distribution(x[i]) + x[i] * kNormalDensityAtZero * expf(-0.5F * x[i] * x[i]);
}

}  // namespace

void run(CudaStream& stream, const GeluForward& a) {
  launch(stream, apply_gelu, grid_for(a.x.size()), a.x.size(), a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const GeluBackward& a) {
  launch(stream, apply_gelu_slope, grid_for(a.x.size()), a.x.size(), a.x.as<float>(), a.gradient.as<float>());
}

}  // namespace ds::kernels
