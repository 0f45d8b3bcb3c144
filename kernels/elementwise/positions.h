// y[t, 2i] = scale x[t, 2i] + sin(p rate(i)) and y[t, 2i + 1] = scale x[t, 2i + 1] + cos(p rate(i)), where p is t plus
// the first position. Angles are f64, so that late positions keep their precision.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

struct AddPositions {
  float scale;
  int32_t first_position;
  const Layout& layout;
  In x;  // [frames, an even width]
  Out y;
  Out narrow_y;  // optional, on a GPU: y again, in 16 bits
  In later_by;   // optional: one int32 in device memory, which is added to the first position
};
DS_KERNEL(AddPositions);

DS_HOST_DEVICE inline double position_rate(int64_t pair, int64_t pairs) {
  return pow(10000.0, -static_cast<double>(pair) / static_cast<double>(pairs));
}

}  // namespace ds::kernels
