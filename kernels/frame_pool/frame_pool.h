// Pooling along time, within each sequence. All matrices are f32, but on a GPU those of the maximum may have 16 bits.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

// y[t, c] is the greatest of x[size t + k, c] for k below size, or of their magnitudes. Frames that are left over are
// dropped. A NaN wins, and so does the first of equals.
struct FrameMaxForward {
  int32_t size;
  bool of_magnitudes;
  const Layout& x_layout;
  const Layout& y_layout;
  In x;
  Out y;
};
DS_KERNEL(FrameMaxForward);

struct FrameMaxBackward {
  int32_t size;
  bool of_magnitudes;
  const Layout& x_layout;
  const Layout& y_layout;
  In x, dy;
  Out dx;
};
DS_KERNEL(FrameMaxBackward);

// Which of value_at(0) to value_at(size - 1) wins.
template <class ValueAt>
DS_HOST_DEVICE int32_t winning_frame(const ValueAt& value_at, int32_t size, bool of_magnitudes) {
  int32_t winner = 0;
  float best = of_magnitudes ? fabsf(value_at(0)) : value_at(0);
  for (int32_t k = 1; k < size && best == best; ++k) {
    const float value = of_magnitudes ? fabsf(value_at(k)) : value_at(k);
    if (value <= best) continue;
    winner = k;
    best = value;
  }
  return winner;
}

DS_HOST_DEVICE inline float winners_gradient(float x, float dy, bool of_magnitudes) {
  if (!of_magnitudes || x > 0) return dy;
  return x < 0 ? -dy : 0.0F;
}

// Each column's mean over a sequence and, if y is twice as wide as x, then its unbiased deviation. Both are 0 where
// there are too few frames.
struct FrameMoments {
  const Layout& layout;
  In x;   // [frames, width]
  Out y;  // [sequences, width] or [sequences, 2 * width]
};
DS_KERNEL(FrameMoments);

}  // namespace ds::kernels
