#pragma once

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

// Each sequence of y is that of x, cut short or followed by zeros. On a GPU both may have 16 bits.
struct ResizeSequences {
  const Layout& x_layout;
  const Layout& y_layout;
  In x;
  Out y;
};
DS_KERNEL(ResizeSequences);

}  // namespace ds::kernels
