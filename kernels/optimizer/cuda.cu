// Each update is one pass over the flat buffers, bound by memory bandwidth.
#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/reduce.cuh"
#include "kernels/optimizer/optimizer.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void sum_squares_by_block(int64_t count, const float* __restrict__ x, double* of_block) {
  double sum = 0;
  for (const int64_t i : grid_stride(count)) sum += static_cast<double>(x[i]) * x[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) of_block[blockIdx.x] = sum;
}

__global__ void nesterov(int64_t count, NesterovRule r, const float* __restrict__ gradients, float* weights,
                         float* velocity, FloatsOut rounded) {
  for (const int64_t i : grid_stride(count)) {
    const float w = weights[i];
    const float g = r.clip * gradients[i] + r.decay * w;
    const float v = r.momentum * velocity[i] + g;
    velocity[i] = v;
    weights[i] = w - r.lr * (g + r.momentum * v);
    if (rounded) rounded.set(i, weights[i]);
  }
}

__global__ void adam(int64_t count, AdamRule r, const float* __restrict__ gradients, float* weights, float* first,
                     float* second, FloatsOut rounded) {
  for (const int64_t i : grid_stride(count)) {
    const float w = weights[i];
    const float g = r.clip * gradients[i] + r.decay * w;
    const float m = r.beta1 * first[i] + (1 - r.beta1) * g;
    const float v = r.beta2 * second[i] + (1 - r.beta2) * g * g;
    first[i] = m;
    second[i] = v;
    weights[i] = r.shrink * w - r.step_size * m / (sqrtf(v) * r.v_correction + r.epsilon);
    if (rounded) rounded.set(i, weights[i]);
  }
}

__global__ void adadelta(int64_t count, AdadeltaRule rule, const float* __restrict__ gradients, float* weights,
                         float* v, float* u, FloatsOut rounded) {
  for (const int64_t i : grid_stride(count)) {
    rule.apply(gradients[i], weights[i], v[i], u[i]);
    if (rounded) rounded.set(i, weights[i]);
  }
}

}  // namespace

void run(CudaStream& stream, const SumOfSquares& a) {
  launch(stream, sum_squares_by_block, {.blocks = dim3(a.parts.size())}, a.x.size(), a.x.as<float>(),
         a.parts.as<double>());
}

void run(CudaStream& stream, const NesterovUpdate& a) {
  launch(stream, nesterov, grid_for(a.weights.size()), a.weights.size(), a.rule, a.gradients.as<float>(),
         a.weights.as<float>(), a.velocity.as<float>(), a.rounded);
}

void run(CudaStream& stream, const AdamUpdate& a) {
  launch(stream, adam, grid_for(a.weights.size()), a.weights.size(), a.rule, a.gradients.as<float>(),
         a.weights.as<float>(), a.m.as<float>(), a.v.as<float>(), a.rounded);
}

void run(CudaStream& stream, const AdadeltaUpdate& a) {
  launch(stream, adadelta, grid_for(a.weights.size()), a.weights.size(), a.rule, a.gradients.as<float>(),
         a.weights.as<float>(), a.v.as<float>(), a.u.as<float>(), a.rounded);
}

}  // namespace ds::kernels
