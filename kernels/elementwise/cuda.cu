// Element-by-element kernels, all bound by memory bandwidth.
#include "kernels/base/cuda/launch.cuh"
#include "kernels/elementwise/elementwise.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void fill(int64_t count, float value, float* y) {
  for (const int64_t i : grid_stride(count)) y[i] = value;
}

__global__ void accumulate(int64_t count, const float* __restrict__ x, float* y) {
  for (const int64_t i : grid_stride(count)) y[i] += x[i];
}

// Comparisons, since fminf and fmaxf would drop a NaN.
__global__ void hardtanh(int64_t count, float low, float high, const float* __restrict__ x, float* y) {
  for (const int64_t i : grid_stride(count)) y[i] = x[i] < low ? low : x[i] > high ? high : x[i];
}

__global__ void hardtanh_gradient(int64_t count, float low, float high, const float* __restrict__ y,
                                  const float* __restrict__ dy, float* dx) {
  for (const int64_t i : grid_stride(count)) dx[i] = low < y[i] && y[i] < high ? dy[i] : 0.0F;
}

}  // namespace

void run(CudaStream& stream, const Fill& a) {
  launch(stream, fill, grid_for(a.y.size()), a.y.size(), a.value, a.y.as<float>());
}

void run(CudaStream& stream, const Accumulate& a) {
  launch(stream, accumulate, grid_for(a.y.size()), a.y.size(), a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const HardtanhForward& a) {
  launch(stream, hardtanh, grid_for(a.y.size()), a.y.size(), a.low, a.high, a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const HardtanhBackward& a) {
  launch(stream, hardtanh_gradient, grid_for(a.y.size()), a.y.size(), a.low, a.high, a.y.as<float>(), a.dy.as<float>(),
         a.dx.as<float>());
}

}  // namespace ds::kernels
