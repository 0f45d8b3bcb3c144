#pragma once

#include <span>

namespace ds::data {

// The sum of the squares.
inline double energy(std::span<const float> samples) {
  double sum = 0;
  for (const double sample : samples) sum += sample * sample;
  return sum;
}

}  // namespace ds::data
