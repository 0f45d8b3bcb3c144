// The end of one residual branch and the start of the next. Along each row of s = residual + scale * dropout(x):
//   normalized = (s - mean) * inverse_deviation,  y = normalized * weight + bias
// On a GPU, any of the matrices may have 16 bits.
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels {

constexpr float kLayerNormEpsilon = 1e-5F;

struct LayerNormForward {
  EpilogueRule rule;  // with no activation
  In x;
  In residual;      // optional
  In weight, bias;  // [width]
  Out s;            // optional; may be x
  Out y;
  Out narrow_y;                       // optional, on a GPU: y again, in 16 bits
  Out normalized, inverse_deviation;  // [rows, width] and [rows]; both or neither
};
DS_KERNEL(LayerNormForward);

// With g = dy * weight: ds = (g - mean of g - normalized * mean of (g * normalized)) * inverse_deviation
struct LayerNormBackward {
  EpilogueRule rule;
  In normalized, inverse_deviation, weight, dy;
  InOut ds;  // set or added into. At least one of these two is given
  Out dx;    // from the whole of ds
  bool adds_to_ds = false;
  InOut dweight, dbias;  // added into
  InOut dx_sums;         // optional, with dx: its column sums are added into it
};
DS_KERNEL(LayerNormBackward);

}  // namespace ds::kernels
