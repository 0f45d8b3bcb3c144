#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/audio/live_samples.h"
#include "data/features/feature_extractor.h"
#include "data/features/finisher.h"

namespace ds::data {

// What keeps these features from being computed before the audio ends, or "" if nothing does.
std::string why_not_live(const FeatureOptions& options);

// The features of audio whose end is not known, in memory that does not grow. They have the bits that the extractor
// gives for the whole of it.
class LiveFeatures {
 public:
  // The extractor must outlive it. Throws if why_not_live() has a reason.
  LiveFeatures(const FeatureExtractor& features, int sample_rate);

  // Takes the next samples, and returns the [frames, width] that they settle. `last` ends the audio and settles all.
  std::vector<float> push(std::span<const float> samples, bool last);

  // Frame t is settled this long after t * frame_seconds(), if the audio needs no resampling.
  double future_seconds() const;

 private:
  const FeatureExtractor& features_;
  Finisher finisher_;
  LiveSamples samples_;
  int64_t next_frame_ = 0;
};

}  // namespace ds::data
