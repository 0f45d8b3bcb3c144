// Cross-correlation over time, each sequence padded with zeros on its own. Output channel o of group g sees that
// group's input channels c:
//   y[t, o] = bias[o] + sum over c, k of weight[o, c, k] x[t stride + k - pad_before, g group_inputs + c]
#pragma once

#include <cstdint>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"
#include "kernels/base/weight_cache.h"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels {

struct Conv1dShape {
  int32_t in_channels, out_channels, kernel;
  int32_t stride = 1, groups = 1;
  int32_t pad_before = 0, pad_after = 0;

  DS_HOST_DEVICE constexpr int32_t group_inputs() const { return in_channels / groups; }
  DS_HOST_DEVICE constexpr int32_t group_outputs() const { return out_channels / groups; }
  // The inputs that one output depends on.
  DS_HOST_DEVICE constexpr int64_t window_size() const { return int64_t{kernel} * group_inputs(); }
  // An empty sequence stays empty, whatever the padding.
  constexpr int32_t output_frames(int32_t input_frames) const {
    const int64_t padded = int64_t{input_frames} + pad_before + pad_after;
    return input_frames == 0 || padded < kernel ? 0 : static_cast<int32_t>((padded - kernel) / stride + 1);
  }
};

// x and y may have 16 bits, and on a GPU so may their gradients.
struct Conv1dForward {
  Precision precision;
  Conv1dShape shape;
  const Layout& x_layout;
  const Layout& y_layout;
  In x;                // [frames, in_channels]
  In weight;           // [out_channels, group_inputs, kernel], as PyTorch has it
  In bias;             // [out_channels], optional
  Out y;               // [output frames, out_channels]
  WeightCache* cache;  // optional
  // Optional. It has this y for its x, and no bias or u. A GPU may add the bias in the same pass.
  const EpilogueForward* epilogue = nullptr;
};
DS_KERNEL(Conv1dForward);

struct Conv1dBackward {
  Precision precision;
  Conv1dShape shape;
  const Layout& x_layout;
  const Layout& y_layout;
  In x, weight, dy;
  Out dx;         // optional
  InOut dweight;  // added into
  InOut dbias;    // added into, optional
};
DS_KERNEL(Conv1dBackward);

}  // namespace ds::kernels
