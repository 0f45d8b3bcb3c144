// The arithmetic of the front ends that take a spectrum, in the form that suits this processor.
#pragma once

#include <bit>
#include <limits>
#include <optional>
#include <vector>

#include "data/features/analyzer.h"
#include "data/features/fft_plan.h"
#include "data/features/mel_bank.h"

namespace ds::data {

// What Kaldi does to a frame before the window, at the scale of 16-bit samples.
struct Conditioning {
  static constexpr float kEnergyFloor = std::numeric_limits<float>::epsilon();

  bool removes_mean = false;
  float emphasis = 0;
  bool keeps_energy = false;  // its logarithm, as the first column
};

// What is made of the energy in each bin or band, in this order.
struct Compression {
  bool takes_root = false;
  float log_guard = 0;  // if positive, ln(x + log_guard)
  float log_floor = 0;  // if positive, ln(max(x, log_floor))
  bool in_base_10 = false;
};

struct SpectraPlan {
  Framing framing;
  std::optional<Conditioning> conditioning;
  std::vector<float> window;
  FftPlan fft;
  std::optional<MelBank> mel_bank;
  Compression compression;

  bool has_energy() const { return conditioning && conditioning->keeps_energy; }
  int width() const {
    return (mel_bank ? static_cast<int>(mel_bank->bands().size()) : fft.bins()) + (has_energy() ? 1 : 0);
  }
};

// The power of two that a frame is padded to, for the finer bins that narrow low bands need.
inline int padded_fft_length(FrameSizes sizes) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(sizes.length)));
}

// [frames, width]
std::vector<float> spectra(const SpectraPlan& plan, const Excerpt& excerpt, IndexRange frames);
// One that does nothing else.
Analyzer spectral_analyzer(const SpectraPlan& plan);

}  // namespace ds::data
