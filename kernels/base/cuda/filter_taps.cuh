// For row kernels in which each channel has a small filter of its own, stored [channels, taps].
#pragma once

#include <functional>

#include "kernels/base/cuda/rows.cuh"

namespace ds::kernels::cuda {

// The filters as f32 [taps, channels], so that a thread loads one tap of its channels as a Pack.
Buffer taps_first(CudaStream& stream, const In& weight);

// Each block's share of the filters' gradient. The bias's follows the last tap.
struct TapSums {
  float* of_slabs;  // [slabs, taps + 1, channels]
  int32_t taps, channels;

  // Every thread of the block must call this, with its own rows' sums.
  template <int N>
  __device__ void set(int32_t tap, int64_t column, Pack<N> sums) const {
    sums = sum_down_block(sums);
    const int64_t slab = blockIdx.z * gridDim.y + blockIdx.y;
    if (threadIdx.y == 0 && column < channels)
      FloatsOut(of_slabs).store((slab * (taps + 1) + tap) * channels + column, sums);
  }
};

// Calls `launch` for a kernel on that grid, and then adds its slabs into the gradients in a fixed order. dbias is
// optional.
void sum_tap_gradients(CudaStream& stream, const Grid& grid, const InOut& dweight, const InOut& dbias,
                       const std::function<void(const TapSums&)>& launch);

}  // namespace ds::kernels::cuda
