// y[t, k] = x[t] . attractors[sequence of t, k]
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

struct AttractorScoresForward {
  const Layout& layout;
  In x;           // [frames, width]
  In attractors;  // [sequences, count * width]
  Out y;          // [frames, count]
};
DS_KERNEL(AttractorScoresForward);

struct AttractorScoresBackward {
  const Layout& layout;
  In x, attractors, dy;
  Out dx, dattractors;
};
DS_KERNEL(AttractorScoresBackward);

}  // namespace ds::kernels
