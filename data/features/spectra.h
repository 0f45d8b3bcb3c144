// An Analyzer's arithmetic, in the form that suits this processor.
#pragma once

#include <optional>
#include <vector>

#include "data/features/fft_plan.h"
#include "data/features/framing.h"
#include "data/features/mel_bank.h"

namespace ds::data {

struct SpectraPlan {
  FeatureOptions options;
  Framing framing;
  bool has_energy;  // as the first column
  std::vector<float> window;
  FftPlan fft;
  std::optional<MelBank> mel_bank;

  int width() const {
    return (mel_bank ? static_cast<int>(mel_bank->bands().size()) : fft.bins()) + (has_energy ? 1 : 0);
  }
};

// [frames, width]
std::vector<float> spectra(const SpectraPlan& plan, const Excerpt& excerpt, IndexRange frames);

}  // namespace ds::data
