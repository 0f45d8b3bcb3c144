#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace ds::report {

// The values of one quantity over a run of any length, in bounded memory. Neighbours share a bucket, which keeps their
// extremes beside their mean, so that no spike is averaged away.
class Series {
 public:
  static constexpr size_t kMostBuckets = 256;

  struct Bucket {
    int64_t first_step = 0, last_step = 0;
    int64_t count = 0, not_finite = 0;
    // Of the finite values:
    double weighted_sum = 0, weight = 0;
    double low = std::numeric_limits<double>::infinity(), high = -std::numeric_limits<double>::infinity();

    bool has_value() const { return weight > 0; }
    double mean() const { return weighted_sum / weight; }
    double middle_step() const { return 0.5 * static_cast<double>(first_step + last_step); }
    void absorb(const Bucket& later);
  };

  // A bucket stays open until its values weigh `least_weight`.
  explicit Series(double least_weight = 0) : least_weight_(least_weight) {}

  void add(int64_t step, double value, double weight = 1);

  const std::vector<Bucket>& buckets() const { return buckets_; }
  int64_t values_per_bucket() const { return values_per_bucket_; }
  Bucket whole() const;

 private:
  double least_weight_;
  std::vector<Bucket> buckets_;
  int64_t values_per_bucket_ = 1;
};

}  // namespace ds::report
