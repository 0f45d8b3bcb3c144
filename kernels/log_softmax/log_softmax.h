// Along each row: y = x - log(sum of exp(x)).
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

struct LogSoftmaxForward {
  In x;
  Out y;
};
DS_KERNEL(LogSoftmaxForward);

// dx = dy - exp(y) * sum of dy
struct LogSoftmaxBackward {
  In y, dy;
  Out dx;
};
DS_KERNEL(LogSoftmaxBackward);

}  // namespace ds::kernels
