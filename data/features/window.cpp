#include "data/features/window.h"

#include <cmath>
#include <numbers>

namespace ds::data {

double window_value(WindowShape shape, double phase) {
  const double angle = 2 * std::numbers::pi * phase;
  switch (shape) {
    case WindowShape::hamming: return 0.54 - 0.46 * std::cos(angle);
    case WindowShape::hann: return 0.5 - 0.5 * std::cos(angle);
    case WindowShape::blackman: return 0.42 - 0.5 * std::cos(angle) + 0.08 * std::cos(2 * angle);
    case WindowShape::bartlett: break;
  }
  return 1 - std::abs(2 * phase - 1);
}

std::vector<float> make_window(const std::function<double(double phase)>& value, int length, WindowSymmetry symmetry) {
  const double period = symmetry == WindowSymmetry::symmetric ? length - 1 : length;
  std::vector<float> window(length);
  for (int n = 0; n < length; ++n) window[n] = static_cast<float>(value(n / period));
  return window;
}

std::vector<float> make_window(WindowShape shape, int length, WindowSymmetry symmetry) {
  return make_window([shape](double phase) { return window_value(shape, phase); }, length, symmetry);
}

}  // namespace ds::data
