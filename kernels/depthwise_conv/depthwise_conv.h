// Cross-correlation of each channel with a filter of its own, each sequence padded with zeros on its own. A frame is
// [bins, channels], and a convolution over time alone has one bin.
//   y[t, f, c] = bias[c] + sum over j, i of
//                weight[c, j, i] x[t time.stride + j - time.padding, f freq.stride + i - freq.padding, c]
// On a GPU, x, y and their gradients may have 16 bits.
#pragma once

#include <cstdint>

#include "kernels/conv2d/conv2d.h"

namespace ds::kernels {

struct DepthwiseShape {
  int32_t channels;
  ConvAxis time, freq = {};
  int32_t in_bins = 1;

  constexpr int32_t out_bins() const { return freq.output_size(in_bins); }
  constexpr int32_t taps() const { return time.kernel * freq.kernel; }
};

struct DepthwiseConvForward {
  DepthwiseShape shape;
  const Layout& x_layout;
  const Layout& y_layout;
  In x;       // [frames, in_bins * channels]
  In weight;  // [channels, time.kernel, freq.kernel]
  In bias;    // [channels]; optional
  Out y;      // [output frames, out_bins * channels]
};
DS_KERNEL(DepthwiseConvForward);

struct DepthwiseConvBackward {
  DepthwiseShape shape;
  const Layout& x_layout;
  const Layout& y_layout;
  In x, weight, dy;
  Out dx;                // optional
  InOut dweight, dbias;  // added into; dbias is optional
};
DS_KERNEL(DepthwiseConvBackward);

// The taps first, first + step, ... below end, and the places that they meet: place, place + direction, ...
struct TapRun {
  int32_t first, end, step;
  int32_t place, direction;

  // The inputs that an output reads.
  DS_HOST_DEVICE static TapRun read_by(ConvAxis axis, int32_t output, int32_t inputs) {
    const int32_t start = output * axis.stride - axis.padding, first = start < 0 ? -start : 0;
    return {first, inputs - start < axis.kernel ? inputs - start : axis.kernel, 1, start + first, +1};
  }
  // The outputs that read an input.
  DS_HOST_DEVICE static TapRun readers_of(ConvAxis axis, int32_t input, int32_t outputs) {
    const int32_t padded = input + axis.padding;
    const int32_t last = padded / axis.stride < outputs ? padded / axis.stride : outputs - 1;
    return {padded - last * axis.stride, padded < axis.kernel ? padded + 1 : axis.kernel, axis.stride, last, -1};
  }

  DS_HOST_DEVICE bool more() const { return first < end; }
  DS_HOST_DEVICE void advance() {
    first += step;
    place += direction;
  }
};

}  // namespace ds::kernels
