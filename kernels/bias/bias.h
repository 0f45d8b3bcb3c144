// y[r, c] = x[r, c] + bias[c], for a bias that no product adds.
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

struct BiasForward {
  In x, bias;
  Out y;
};
DS_KERNEL(BiasForward);

struct BiasBackward {
  In dy;
  InOut dbias;  // added into
};
DS_KERNEL(BiasBackward);

}  // namespace ds::kernels
