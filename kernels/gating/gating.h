// The gated linear unit. On a GPU, any of the matrices may have 16 bits.
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

// y = a sigmoid(b), for rows of x that hold a and then b.
struct GluForward {
  In x;   // [rows, 2 * width]
  Out y;  // [rows, width]
};
DS_KERNEL(GluForward);

struct GluBackward {
  In x, dy;
  Out dx;
};
DS_KERNEL(GluBackward);

}  // namespace ds::kernels
