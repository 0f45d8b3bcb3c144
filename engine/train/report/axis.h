#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ds::report {

struct Axis {
  double low = 0, high = 1;
  bool logarithmic = false;
  std::vector<double> ticks;

  // From 0 to the step, with ticks at whole numbers.
  static Axis of_steps(int64_t last_step);
  // Covers the values and zero, and ends on ticks.
  static Axis linear(double least, double greatest);
  // Logarithmic if the values are positive and far apart, and otherwise linear.
  static Axis fitting(double least, double greatest);

  // 0 at `low` and 1 at `high`.
  double place(double value) const;
};

// Three digits at most: "0.25", "1.5k", "20M", "3e-4".
std::string short_number(double value);

}  // namespace ds::report
