// Element-by-element kernels on f32. An output overlaps no input unless its kernel says so.
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

struct Fill {
  float value;
  Out y;
};
DS_KERNEL(Fill);

// y = x. On a GPU, either may have 16 bits.
struct Convert {
  In x;
  Out y;
};
DS_KERNEL(Convert);

// y += x, likewise.
struct Accumulate {
  In x;
  InOut y;
};
DS_KERNEL(Accumulate);

// y = min(max(x, low), high). NaN stays NaN, so that a diverged step is seen. On a GPU, this and its
// gradient take 16 bits too.
struct HardtanhForward {
  float low, high;
  In x;
  Out y;
};
DS_KERNEL(HardtanhForward);

// dx = dy where low < y < high, else 0.
struct HardtanhBackward {
  float low, high;
  In y, dy;
  Out dx;
};
DS_KERNEL(HardtanhBackward);

struct Add {
  In a, b;
  Out y;
};
DS_KERNEL(Add);

// y = scale * x + shift
struct Affine {
  float scale, shift;
  In x;
  Out y;
};
DS_KERNEL(Affine);

// On a GPU, any matrix of these two may have 16 bits.
struct TanhForward {
  In x;
  Out y;
  Out narrow_y = {};  // optional, on a GPU: y again, in 16 bits
};
DS_KERNEL(TanhForward);

// dx = dy (1 - y^2)
struct TanhBackward {
  In y, dy;
  Out dx;
};
DS_KERNEL(TanhBackward);

}  // namespace ds::kernels
