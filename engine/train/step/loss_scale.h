#pragma once

#include <algorithm>
#include <cstdint>

namespace ds {

// What the loss is multiplied by in fp16 training, so that small gradients are not rounded to zero. It halves when a
// gradient overflows, and doubles after a long time without that. Being a power of two, it changes no other rounding.
struct LossScale {
  static constexpr double kLargest = 1 << 24;
  static constexpr int64_t kStepsToGrow = 2000;

  double factor = 1 << 16;
  int64_t steps_at_factor = 0;

  // False if it can go no lower: the gradient is then not finite for another reason.
  bool halve() {
    if (factor <= 1) return false;
    *this = {.factor = factor / 2};
    return true;
  }
  void count_step() {
    if (++steps_at_factor == kStepsToGrow) *this = {.factor = std::min(2 * factor, kLargest)};
  }
};

}  // namespace ds
