#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/features/feature_options.h"

namespace ds::data {

// Turns a clip into [frames, width] features. It never changes, so threads may share it, and it is cheap to copy.
class FeatureExtractor {
 public:
  // Throws UsageError for settings that contradict one another.
  explicit FeatureExtractor(const FeatureOptions& options);

  const FeatureOptions& options() const { return options_; }
  int width() const;
  // No samples give no frames; any other clip gives at least one.
  int frames(int64_t samples) const;

  // `samples` are at options().sample_rate. The result is finite, for silence too.
  std::vector<float> operator()(std::span<const float> samples) const;

 private:
  struct Tables;

  FeatureOptions options_;
  std::shared_ptr<const Tables> tables_;
};

}  // namespace ds::data
