#include "data/features/fft_plan.h"

#include <cmath>
#include <numbers>

namespace ds::data {
namespace {

std::vector<FftPlan::Root> roots_of_unity(int order) {
  std::vector<FftPlan::Root> roots(order);
  for (int k = 0; k < order; ++k) {
    const double angle = -2 * std::numbers::pi * k / order;
    roots[k] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
  return roots;
}

}  // namespace

FftPlan::FftPlan(int frame_length)
    : length(frame_length),
      points(length % 2 == 0 ? length / 2 : length),
      roots(roots_of_unity(points)),
      unpacking_roots(roots_of_unity(length)) {
  int rest = points;
  for (; rest % 4 == 0; rest /= 4) radices.push_back(4);
  for (int factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) radices.push_back(factor);
  }
}

}  // namespace ds::data
