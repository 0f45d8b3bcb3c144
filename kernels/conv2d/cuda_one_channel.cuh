// What a thread needs to convolve one input channel: the values under a filter, and the filters of its own channels.
#pragma once

#include <array>

#include "kernels/base/cuda/sequence_rows.cuh"
#include "kernels/conv2d/cuda_one_channel.h"

namespace ds::kernels::cuda {

using DirectWindow = Pack<kMostDirectTaps>;

struct DirectWindows {
  DirectWindows(CudaStream& stream, const OneChannelConv& conv);

  // All lanes along the channels read the same addresses. Taps that the filter lacks repeat the first.
  __device__ DirectWindow at(int64_t first_frame, int32_t frames, BinPlace output) const {
    const int32_t frame = output.frame * time.stride - time.padding, bin = output.bin * freq.stride - freq.padding;
    const int64_t corner = (first_frame + frame) * bins + bin;
    if (frame >= 0 && frame + time.kernel <= frames && bin >= 0 && bin + freq.kernel <= bins)
      return pack_of<kMostDirectTaps>([&](int k) { return x[corner + taps[k].offset]; });
    return pack_of<kMostDirectTaps>([&](int k) {
      const int32_t t = frame + taps[k].frame, f = bin + taps[k].bin;
      return t >= 0 && t < frames && f >= 0 && f < bins ? x[corner + taps[k].offset] : 0.0F;
    });
  }

  struct Tap {
    int32_t frame, bin, offset;
  };

  const float* x;
  Spans spans;
  int32_t bins;
  ConvAxis time, freq;
  std::array<Tap, kMostDirectTaps> taps{};
};

struct DirectFilters {
  const float* by_tap;  // from taps_first()
  const float* bias;    // optional
  int32_t taps, channels;

  // Those of one thread, in its registers.
  struct Own {
    Pack<kNarrowUnit> taps[kMostDirectTaps], bias;

    __device__ Pack<kNarrowUnit> operator()(const DirectWindow& window) const {
      Pack<kNarrowUnit> sum = bias;
#pragma unroll
      for (int k = 0; k < kMostDirectTaps; ++k) sum = sum + taps[k] * window[k];
      return sum;
    }
  };

  __device__ Own at(int64_t column) const {
    Own own{};
#pragma unroll
    for (int k = 0; k < kMostDirectTaps; ++k) {
      if (k < taps) own.taps[k] = FloatsIn(by_tap).load<kNarrowUnit>(k * channels + column);
    }
    if (bias != nullptr) own.bias = pack_of<kNarrowUnit>([&](int k) { return bias[column + k]; });
    return own;
  }
};

}  // namespace ds::kernels::cuda
