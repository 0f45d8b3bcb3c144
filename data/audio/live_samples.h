#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "data/audio/resample.h"

namespace ds::data {

// The recent samples of audio whose end is not known, at another rate. They have the bits that resample() gives.
class LiveSamples {
 public:
  LiveSamples(int from_rate, int to_rate);

  // `last` ends the audio.
  void push(std::span<const float> samples, bool last);
  void forget_before(int64_t sample);

  // From first() up to total().
  std::span<const float> held() const { return held_; }
  int64_t first() const { return first_; }
  int64_t total() const { return first_ + std::ssize(held_); }

 private:
  int from_rate_, to_rate_;
  std::optional<Resampler> resampler_;
  int64_t received_ = 0, first_ = 0;
  std::vector<float> held_;
};

}  // namespace ds::data
