// What follows a layer's product, in one pass over memory. Any part may be left out.
//   u = x + bias    y = residual + scale * dropout(activation(u))
// Dropout gives 0, or its input over 1 - rate. Its mask comes from the sequence's key and frame * width + column.
#pragma once

#include <cstdint>

#include "kernels/base/dropout_mask.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

enum class Activation {
  none,
  relu,        // max(u, 0), where NaN stays NaN
  gelu,        // u Phi(u), where Phi is the standard normal distribution function
  silu,        // u sigmoid(u)
  leaky_relu,  // max(u, kLeak u)
};
constexpr float kLeak = 0.01F;

constexpr float kNormalDensityAtZero = 0.39894228F;

struct EpilogueRule {
  Activation activation = Activation::none;
  float scale = 1;
  float rate = 0;                  // of dropout, in [0, 1)
  const Layout* layout = nullptr;  // needed with a rate
  MaskKeys keys;                   // likewise

  bool does_nothing() const { return activation == Activation::none && scale == 1 && rate == 0; }
};

// Any of the matrices may have 16 bits.
struct EpilogueForward {
  EpilogueRule rule;
  In x;
  In bias;       // [width], optional
  In residual;   // optional
  Out u;         // optional; may be x
  Out y;         // may be x, if u is left out
  Out narrow_y;  // optional, on a GPU: y again, in 16 bits
};
DS_KERNEL(EpilogueForward);

// The gradient of u.
struct EpilogueBackward {
  EpilogueRule rule;
  In u;  // needed with an activation. A ReLU reads only where it is positive
  In dy;
  Out du;       // may be dy. On a GPU it may have more columns, which are set to zero
  InOut dbias;  // optional: the column sums of du are added into it
};
DS_KERNEL(EpilogueBackward);

}  // namespace ds::kernels
