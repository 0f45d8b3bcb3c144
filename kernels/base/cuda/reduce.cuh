// Reductions in a fixed order, so that results repeat bit for bit.
#pragma once

#include "kernels/base/cuda/launch.cuh"

namespace ds::kernels::cuda {

constexpr unsigned kAllLanes = 0xFFFFFFFFU;

// Every lane of the warp must call these, and every lane gets the result.
template <class T>
__device__ T warp_sum(T value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// Every thread of a block of kBlock must call this, at most once in a kernel, and every thread gets the result.
template <class T>
__device__ T block_sum(T value) {
  __shared__ T of_warp[kBlock / kWarp];
  value = warp_sum(value);
  if (lane() == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  T total = 0;
  for (const T part : of_warp) total += part;
  return total;
}

}  // namespace ds::kernels::cuda
