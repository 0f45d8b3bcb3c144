// Cross-correlation over frequency and time, each sequence padded with zeros on its own. A frame is [bins, channels].
//   y[t, f, o] = bias[o] + sum over c, i, j of
//                weight[o, c, i, j] x[t time.stride + j - time.padding, f freq.stride + i - freq.padding, c]
// On a GPU, x, y and their gradients may have the precision's 16 bits, and a ReLU may follow in the same pass.
#pragma once

#include <cstdint>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"
#include "kernels/base/weight_cache.h"

namespace ds::kernels {

struct ConvAxis {
  int32_t kernel = 1, stride = 1, padding = 0;

  // An empty sequence stays empty, whatever the padding.
  constexpr int32_t output_size(int32_t input_size) const {
    const int32_t padded = input_size + 2 * padding;
    return input_size == 0 || padded < kernel ? 0 : (padded - kernel) / stride + 1;
  }
};

struct ConvShape {
  int32_t in_channels, out_channels, in_bins;
  ConvAxis freq, time;

  constexpr int32_t out_bins() const { return freq.output_size(in_bins); }
};

struct Conv2dForward {
  Precision precision;
  ConvShape shape;
  const Layout& x_layout;
  const Layout& y_layout;
  In x;                // [frames, in_bins * in_channels]
  In weight;           // [out_channels, in_channels, freq.kernel, time.kernel], as PyTorch has it
  In bias;             // [out_channels]
  Out y;               // [output frames, out_bins * out_channels]
  WeightCache* cache;  // optional
  bool relu = false;
};
DS_KERNEL(Conv2dForward);

struct Conv2dBackward {
  Precision precision;
  ConvShape shape;
  const Layout& x_layout;
  const Layout& y_layout;
  In x, weight, dy;
  Out dx;                // optional
  InOut dweight, dbias;  // added into
  In rectified;          // y, if there was a ReLU
  Out scratch;           // with that: memory for a copy of dy, which may be dy
};
DS_KERNEL(Conv2dBackward);

}  // namespace ds::kernels
