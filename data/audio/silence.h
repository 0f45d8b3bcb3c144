#pragma once

#include <cstdint>
#include <vector>

#include "data/audio/audio_source.h"

namespace ds::data {

// Samples from `begin` up to `end`.
struct SampleRange {
  int64_t begin = 0, end = 0;

  bool operator==(const SampleRange&) const = default;
};

// Where a recording of any length is silent. It reads the file once, and keeps four bytes for each 0.1 s.
class Silences {
 public:
  // Samples are counted at `sample_rate`. Throws as AudioStream does.
  Silences(const AudioSource& source, int sample_rate);

  // Whether the recording holds only zeros there.
  bool is_digital(SampleRange range) const;
  // Stretches of 5 s or more whose level stays within 10 dB and lies 10 dB under the recording's loudest sound, in
  // order. Each lacks its first and last second, which are like any pause.
  std::vector<SampleRange> long_ones() const;

 private:
  int64_t window_;
  std::vector<float> energies_;
};

}  // namespace ds::data
