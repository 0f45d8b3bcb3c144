#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/random.h"
#include "data/augmentation/augment_options.h"
#include "data/augmentation/noise.h"
#include "data/features/feature_extractor.h"

namespace ds::data {

// Makes the features of a randomly altered clip. It never changes, so threads may share it.
class Augmenter {
 public:
  // Probes the noise folder, and warns of the files that it leaves out, such as silent ones. Throws UsageError for a
  // reversed range, and for a change to the samples when the features are ready ones.
  Augmenter(const AugmentOptions& options, FeatureExtractor features, const Warn& warn);

  // Of what the noise files hold.
  uint64_t noise_fingerprint() const { return noise_hash_.bits(); }

  // If it does not, it gives the same from finish() on the raw features as from the samples.
  bool changes_samples() const;

  // The speed is drawn apart from the rest, so that a caller can first see whether the transcript still fits.
  double draw_speed(RandomKey key) const;
  int frames(int64_t samples, double speed) const;

  // Speed, gain, noise, features, masks. The result is [frames(samples.size(), speed), width].
  std::vector<float> operator()(std::vector<float> samples, double speed, RandomKey key) const;
  // The same from raw or ready features on: normalisation, stretching, masks, splicing. frames() then takes the rows.
  std::vector<float> finish(std::vector<float> raw, double speed, RandomKey key) const;

 private:
  AugmentOptions options_;
  FeatureExtractor features_;
  std::optional<NoiseFolder> noise_;
  RandomKey noise_hash_{0};
};

}  // namespace ds::data
