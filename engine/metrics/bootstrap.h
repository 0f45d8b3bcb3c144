#pragma once

#include <span>

#include "common/random.h"
#include "engine/metrics/error_rate.h"

namespace ds {

// In percent.
struct RateInterval {
  double low = 0, high = 0;
};

// The middle 95% of the error rates of `resamples` test sets, each drawn from `units` with replacement (Bisani and Ney,
// 2004). A unit is what counts as independent: an utterance, or all of a speaker's. Neither number may be 0.
RateInterval bootstrap_interval(std::span<const EditCounts> units, int resamples, RandomKey key);

// The same for the rate of `units` less that of `others`, in points. They are two systems' counts for the same things,
// and each test set draws the same things for both: those that bootstrap_interval() draws under that key.
RateInterval paired_bootstrap_interval(std::span<const EditCounts> units, std::span<const EditCounts> others,
                                       int resamples, RandomKey key);

}  // namespace ds
