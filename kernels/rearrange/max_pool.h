// The maximum of each 2 x 2 block of frames and bins. Frames are [bins, channels]. The output's sizes say whether an
// odd last frame or bin makes a block of its own. A NaN wins, and so does the first of equals.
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

struct PoolWinner {
  float value;
  int32_t place;
};

// A block that lacks a frame or a bin repeats the one that it has, and the repeat never wins.
DS_HOST_DEVICE inline PoolWinner pool_block(const float* x, int64_t next_bin, int64_t next_frame) {
  const auto better = [](PoolWinner a, PoolWinner b) {
    const bool second = !(b.value <= a.value) & (a.value == a.value);
    return PoolWinner{second ? b.value : a.value, second ? b.place : a.place};
  };
  return better(better({x[0], 0}, {x[next_bin], 1}), better({x[next_frame], 2}, {x[next_frame + next_bin], 3}));
}

}  // namespace ds::kernels
