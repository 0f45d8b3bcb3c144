#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/features/feature_options.h"

namespace ds::data {

class PitchTracker;

// Turns a clip into [frames, width] features. It never changes, so threads may share it, and it is cheap to copy.
//
//   samples --raw()--> [raw_frames, raw_width] --normalized()--> [raw_frames, unspliced_width] --spliced()--> result
//
// Ready features start at the second place. Their `length` counts rows, where that of a clip counts samples.
class FeatureExtractor {
 public:
  // Throws UsageError for settings that contradict one another. Global statistics may still be missing, since they are
  // measured on raw().
  explicit FeatureExtractor(const FeatureOptions& options);

  const FeatureOptions& options() const { return options_; }
  int width() const;
  // No samples give no frames. Any other clip gives at least one, unless Kaldi's or NeMo's framing finds it too short.
  int frames(int64_t length) const;
  // From one frame of the result to the next.
  double frame_seconds() const;

  // `samples` are at options().sample_rate. The result is finite, for silence too. Ready features take finish().
  std::vector<float> operator()(std::span<const float> samples) const;
  // All that follows raw().
  std::vector<float> finish(std::vector<float> raw) const;

  int raw_width() const;
  int raw_frames(int64_t length) const;
  int unspliced_width() const;
  int spliced_frames(int raw_frames) const;
  std::vector<float> raw(std::span<const float> samples) const;
  // Normalisation, then deltas.
  std::vector<float> normalized(std::vector<float> raw) const;
  // Splicing and subsampling.
  std::vector<float> spliced(std::vector<float> normalized) const;

 private:
  friend class FeatureStream;
  friend class LiveFeatures;

  // Throws for ready features, which have none.
  const Analyzer& analyzer() const;

  FeatureOptions options_;
  std::shared_ptr<const Analyzer> analyzer_;
  std::shared_ptr<const PitchTracker> pitch_;  // null without --pitch
};

}  // namespace ds::data
