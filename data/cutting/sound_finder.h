// Tells sound from a steady background, at any gain.
// Sound is measured in 16 bands from 100 to 4,000 Hz, each against its own background, so a hum hides nothing in the
// others. It counts from 10 dB above the background, or from 4 dB where that may be masking speech.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/features/analyzer.h"

namespace ds::data {

constexpr int64_t kHopsPerSecond = 100;

struct HopVerdict {
  float height = 0;     // above the background, in dB
  bool sound = false;   // it stands out, and is no click or breath
  bool silent = false;  // nor could the background hide the rest of a sound nearby
};

// Takes a recording a block at a time. The verdicts do not depend on where the blocks end.
class SoundFinder {
 public:
  explicit SoundFinder(int sample_rate);

  // In samples.
  int64_t hop() const { return analyzer_.framing().stride(); }
  // The next verdicts. They lag a few seconds behind the samples, until the `last` block.
  std::vector<HopVerdict> feed(std::span<const float> samples, bool last);

 private:
  void measure(std::span<const float> samples, bool last);

  Analyzer analyzer_;
  std::vector<float> unmeasured_;  // samples
  int64_t samples_ = 0, measured_hops_ = 0;
  std::vector<float> powers_;  // [hops, bands]; the first `judged_` hops are kept only as context
  int64_t judged_ = 0;
};

}  // namespace ds::data
