#pragma once

#include "kernels/base/cuda/launch.cuh"

namespace ds::kernels::cuda {

__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }

}  // namespace ds::kernels::cuda
