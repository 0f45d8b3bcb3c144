#pragma once

#include <algorithm>
#include <cmath>

namespace ds {

// A term this far below another, in nats, is lost in the rounding of the network's floats.
constexpr double kUnnoticed = 20;

inline double log_add(double a, double b) {
  const double high = std::max(a, b), gap = std::min(a, b) - high;
  // CTC outputs are peaked, so most sums need no logarithm.
  return gap > -kUnnoticed ? high + std::log1p(std::exp(static_cast<float>(gap))) : high;
}

}  // namespace ds
