#pragma once

#include <vector>

namespace ds::data {

// Triangular filters over the bins of a power spectrum. Only the weights that are not zero are kept.
class MelBank {
 public:
  struct Band {
    int first_bin = 0;
    std::vector<float> weights;
  };

  // Height 1, with straight sides in Hz, equally spaced in ln(1 + f / 700) from 0 Hz to half the sample rate.
  static MelBank htk(int bands, int fft_length, int sample_rate);
  // The same scale between any two frequencies, with sides that are straight on that scale.
  static MelBank kaldi(int bands, int fft_length, int sample_rate, double low_hz, double high_hz);
  // librosa's: area 1, on a scale that is linear below 1 kHz and logarithmic above.
  static MelBank slaney(int bands, int fft_length, int sample_rate);

  const std::vector<Band>& bands() const { return bands_; }
  // The first band, counted from 1, that is so narrow that it holds no bin; or 0.
  int empty_band() const;

 private:
  // Band i rises from corners[i] and falls to corners[i + 2]. `bins` gives each bin's place on the same axis.
  MelBank(const std::vector<double>& corners, const std::vector<double>& bins, bool unit_area);

  std::vector<Band> bands_;
};

// For a bank of --mel-bands. Throws UsageError if one of them is empty.
MelBank without_empty_bands(MelBank bank);

}  // namespace ds::data
