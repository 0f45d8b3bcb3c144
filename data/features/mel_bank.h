#pragma once

#include <span>
#include <vector>

#include "data/features/lanes.h"

namespace ds::data {

// Triangles of height 1, equally spaced on the scale 1127 ln(1 + f / 700) from 0 Hz to half the sample rate.
class MelBank {
 public:
  // Throws UsageError if a band is so narrow that it holds no bin.
  MelBank(int bands, int fft_length, int sample_rate);

  // [bins] -> [bands]
  void operator()(std::span<const Lanes> power, std::span<Lanes> energies) const;

 private:
  struct Band {
    int first_bin = 0;
    std::vector<float> weights;
  };

  std::vector<Band> bands_;
};

}  // namespace ds::data
