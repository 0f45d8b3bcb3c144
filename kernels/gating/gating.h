// Activations in which a sigmoid gates a value: SiLU (Swish) gates x by itself, and GLU by the other half of its row.
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

// y = x sigmoid(x)
struct SiluForward {
  In x;
  Out y;
};
DS_KERNEL(SiluForward);

// gradient *= s (1 + x (1 - s)), where s = sigmoid(x).
struct SiluBackward {
  In x;
  InOut gradient;
};
DS_KERNEL(SiluBackward);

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
