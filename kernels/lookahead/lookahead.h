// y[t, j] = sum over k of weight[j, k] x[t + k, j], with x zero past the end of its sequence.
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

struct LookaheadForward {
  const Layout& layout;
  In x;       // [frames, width]
  In weight;  // [width, context]
  Out y;
};
DS_KERNEL(LookaheadForward);

struct LookaheadBackward {
  const Layout& layout;
  In x, weight, dy;
  Out dx;
  InOut dweight;  // added into
};
DS_KERNEL(LookaheadBackward);

}  // namespace ds::kernels
