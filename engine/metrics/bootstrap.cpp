#include "engine/metrics/bootstrap.h"

#include <algorithm>
#include <vector>

#include "common/error.h"

namespace ds {

RateInterval bootstrap_interval(std::span<const EditCounts> units, int resamples, RandomKey key) {
  if (units.empty() || resamples < 1) fail("bootstrap: {} units cannot be resampled {} times", units.size(), resamples);
  std::vector<double> rates(resamples);
  for (int i = 0; i < resamples; ++i) {
    Random random(key / i);
    EditCounts drawn;
    for (size_t n = 0; n < units.size(); ++n) drawn += units[random.below(std::ssize(units))];
    rates[i] = drawn.percent();
  }
  std::sort(rates.begin(), rates.end());
  const int tail = resamples / 40;
  return {rates[tail], rates[resamples - 1 - tail]};
}

}  // namespace ds
