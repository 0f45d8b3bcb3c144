#pragma once

#include <span>
#include <vector>

#include "data/features/lanes.h"

namespace ds::data {

// Triangular filters over the bins of a power spectrum. Only the weights that are not zero are kept.
class MelBank {
 public:
  // Height 1, with straight sides in Hz, equally spaced in ln(1 + f / 700) from 0 Hz to half the sample rate.
  static MelBank htk(int bands, int fft_length, int sample_rate);
  // The same scale between any two frequencies, with sides that are straight on that scale.
  static MelBank kaldi(int bands, int fft_length, int sample_rate, double low_hz, double high_hz);
  // librosa's: area 1, on a scale that is linear below 1 kHz and logarithmic above.
  static MelBank slaney(int bands, int fft_length, int sample_rate);

  int bands() const { return static_cast<int>(bands_.size()); }
  // The first band, counted from 1, that is so narrow that it holds no bin; or 0.
  int empty_band() const;

  // [bins] -> [bands]
  void operator()(std::span<const Lanes> power, std::span<Lanes> energies) const;

 private:
  struct Band {
    int first_bin = 0;
    std::vector<float> weights;
  };

  // Band i rises from corners[i] and falls to corners[i + 2]. `bins` gives each bin's place on the same axis.
  MelBank(const std::vector<double>& corners, const std::vector<double>& bins, bool unit_area);

  std::vector<Band> bands_;
};

}  // namespace ds::data
