// Speaker logits, with a thread for each frame. They are too few to be bound by anything but the launch.
#include "kernels/base/cuda/launch.cuh"
#include "kernels/powerset/powerset.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void powerset(int64_t rows, const float* __restrict__ x, float* y) {
  for (const int64_t r : grid_stride(rows)) powerset_row(x + r * kSpeakerSets, y + r * kSetSpeakers);
}

__global__ void powerset_gradient(int64_t rows, const float* __restrict__ x, const float* __restrict__ dy, float* dx) {
  for (const int64_t r : grid_stride(rows))
    powerset_gradient_row(x + r * kSpeakerSets, dy + r * kSetSpeakers, dx + r * kSpeakerSets);
}

}  // namespace

void run(CudaStream& stream, const PowersetForward& a) {
  launch(stream, powerset, grid_for(a.x.rows), a.x.rows, a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const PowersetBackward& a) {
  launch(stream, powerset_gradient, grid_for(a.x.rows), a.x.rows, a.x.as<float>(), a.dy.as<float>(), a.dx.as<float>());
}

}  // namespace ds::kernels
