#include "engine/train/report/series.h"

#include <algorithm>
#include <cmath>

namespace ds::report {

void Series::Bucket::absorb(const Bucket& later) {
  last_step = later.last_step;
  count += later.count;
  not_finite += later.not_finite;
  weighted_sum += later.weighted_sum;
  weight += later.weight;
  low = std::min(low, later.low);
  high = std::max(high, later.high);
}

void Series::add(int64_t step, double value, double weight) {
  Bucket single{.first_step = step, .last_step = step, .count = 1};
  if (std::isfinite(value) && weight > 0) {
    constexpr double kLargest = 1e100;  // leaves sums and axes room before they overflow
    single.low = single.high = std::clamp(value, -kLargest, kLargest);
    single.weighted_sum = single.low * weight;
    single.weight = weight;
  } else {
    single.not_finite = 1;
  }

  if (!buckets_.empty() && (buckets_.back().count < values_per_bucket_ || buckets_.back().weight < least_weight_)) {
    buckets_.back().absorb(single);
    return;
  }
  if (buckets_.size() == kMostBuckets) {
    for (size_t i = 0; i < kMostBuckets / 2; ++i) {
      buckets_[i] = buckets_[2 * i];
      buckets_[i].absorb(buckets_[2 * i + 1]);
    }
    buckets_.resize(kMostBuckets / 2);
    values_per_bucket_ *= 2;
  }
  buckets_.push_back(single);
}

Series::Bucket Series::whole() const {
  Bucket all;
  for (const Bucket& bucket : buckets_) all.absorb(bucket);
  return all;
}

}  // namespace ds::report
