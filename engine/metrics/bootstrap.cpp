#include "engine/metrics/bootstrap.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "common/error.h"

namespace ds {
namespace {

std::vector<double> resampled_rates(std::span<const EditCounts> units, int resamples, RandomKey key) {
  if (units.empty() || resamples < 1) fail("bootstrap: {} units cannot be resampled {} times", units.size(), resamples);
  std::vector<double> rates(resamples);
  for (int i = 0; i < resamples; ++i) {
    Random random(key / i);
    EditCounts drawn;
    for (size_t n = 0; n < units.size(); ++n) drawn += units[random.below(std::ssize(units))];
    rates[i] = drawn.percent();
  }
  return rates;
}

RateInterval middle_95_percent(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const size_t tail = values.size() / 40;
  return {values[tail], values[values.size() - 1 - tail]};
}

}  // namespace

RateInterval bootstrap_interval(std::span<const EditCounts> units, int resamples, RandomKey key) {
  return middle_95_percent(resampled_rates(units, resamples, key));
}

RateInterval paired_bootstrap_interval(std::span<const EditCounts> units, std::span<const EditCounts> others,
                                       int resamples, RandomKey key) {
  if (units.size() != others.size()) fail("bootstrap: {} units cannot be paired with {}", units.size(), others.size());
  std::vector<double> differences = resampled_rates(units, resamples, key);
  std::ranges::transform(differences, resampled_rates(others, resamples, key), differences.begin(), std::minus());
  return middle_95_percent(std::move(differences));
}

}  // namespace ds
