// y = x Phi(x), where Phi is the standard normal distribution function and phi its density.
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

constexpr float kRootOfHalf = 0.70710678F, kNormalDensityAtZero = 0.39894228F;

struct GeluForward {
  In x;
  Out y;  // may be x
};
DS_KERNEL(GeluForward);

// gradient *= Phi(x) + x phi(x)
struct GeluBackward {
  In x;
  InOut gradient;
};
DS_KERNEL(GeluBackward);

}  // namespace ds::kernels
