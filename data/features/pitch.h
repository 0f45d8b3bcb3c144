// Kaldi's pitch features with its default settings: Ghahremani et al., "A pitch extraction algorithm tuned for
// automatic speech recognition", ICASSP 2014. Every frame gets a pitch, voiced or not.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/features/feature_options.h"

namespace ds::data {

constexpr int kPitchWidth = 3;

inline bool has_pitch(const FeatureOptions& options) {
  return options.kaldi.pitch && options.front_end->takes("pitch");
}

struct PitchFrame {
  float correlation = 0;  // with the signal one period later, from -1 to 1
  float hertz = 0;
};

// What compute-kaldi-pitch-feats does, on the frames of the filterbank.
class PitchTracker {
 public:
  // Throws UsageError if the sample rate is too low.
  explicit PitchTracker(const FeatureOptions& options);

  // The best path through the whole clip. It has the filterbank's `frames`, or as Kaldi's does, one more.
  std::vector<PitchFrame> operator()(std::span<const float> samples, int64_t frames) const;

 private:
  // A low-pass filter's value at one place between samples.
  struct Taps {
    Taps(double place, double cutoff, int zero_crossings);
    // Samples beyond the ends count as zero.
    float operator()(std::span<const float> samples, int64_t shift = 0) const;

    int64_t first;
    std::vector<float> weights;
  };
  // A whole lag's weight in each of the candidates from `first` on.
  struct Shares {
    int first = 0;
    std::vector<float> weights;
  };
  class Correlator;

  std::vector<float> downsampled(std::span<const float> samples) const;
  int64_t start_of(int64_t frame) const;
  std::vector<float> at_candidates(std::span<const float> at_lags) const;

  int sample_rate_, stride_;
  int window_;  // in downsampled samples
  bool snip_edges_;
  std::vector<Taps> phases_;      // of the downsampling, which repeats after them
  std::vector<float> periods_;    // the candidates, in seconds
  std::vector<Taps> candidates_;  // each one's place among the correlations at whole lags
  std::vector<Shares> shares_;    // the same weights by lag, in which order they vectorise
};

// What process-kaldi-pitch-feats does, without its noise. [frames, kPitchWidth]: a measure of voicing, the log pitch
// less its local mean, and the slope of the log pitch.
std::vector<float> pitch_features(std::span<const PitchFrame> track);

}  // namespace ds::data
