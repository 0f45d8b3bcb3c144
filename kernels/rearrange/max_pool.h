// The maximum of each 2 x 2 block of frames and bins. Frames are [bins, channels]. The output's sizes say whether an
// odd last frame or bin makes a block of its own. A NaN wins, and so does the first of equals.
// On a GPU, any of the matrices may have 16 bits.
#pragma once

#include <cstdint>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

struct MaxPoolForward {
  int32_t channels;
  const Layout& x_layout;
  const Layout& y_layout;
  In x;
  Out y;
  uint8_t* winners;  // optional, on the device: for each element of y, 2 * frame + bin within its block
};
DS_KERNEL(MaxPoolForward);

struct MaxPoolBackward {
  int32_t channels;
  const Layout& x_layout;
  const Layout& y_layout;
  const uint8_t* winners;
  In dy;
  Out dx;
};
DS_KERNEL(MaxPoolBackward);

}  // namespace ds::kernels
