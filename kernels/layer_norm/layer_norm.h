// Along each row of s = x + residual:
//   normalized = (s - mean) * inverse_deviation,  y = normalized * weight + bias
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

constexpr float kLayerNormEpsilon = 1e-5F;

struct LayerNormForward {
  In x;
  In residual;      // optional
  In weight, bias;  // [width]
  Out y;
  Out normalized, inverse_deviation;  // [rows, width] and [rows]; both or neither
};
DS_KERNEL(LayerNormForward);

// With g = dy * weight: dx = (g - mean of g - normalized * mean of (g * normalized)) * inverse_deviation
struct LayerNormBackward {
  In normalized, inverse_deviation, weight, dy;
  Out dx;
  InOut dweight, dbias;  // added into
};
DS_KERNEL(LayerNormBackward);

}  // namespace ds::kernels
