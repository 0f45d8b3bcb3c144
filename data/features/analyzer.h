#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/features/framing.h"
#include "data/features/mel_bank.h"
#include "data/features/power_spectrum.h"

namespace ds::data {

// The part of feature extraction that looks at one frame at a time: window, spectrum, mel bands, logarithm.
class Analyzer {
 public:
  // Throws UsageError for settings that contradict one another.
  explicit Analyzer(const FeatureOptions& options);

  const Framing& framing() const { return framing_; }
  int width() const { return (mel_bank_ ? mel_bank_->bands() : spectrum_.bins()) + (has_energy_ ? 1 : 0); }

  // [frames, width]. The excerpt must cover framing().samples_of() them.
  std::vector<float> operator()(const Excerpt& excerpt, IndexRange frames) const;

 private:
  std::vector<float> spectra(const Excerpt& excerpt, IndexRange frames) const;
  void compress(std::span<Lanes> energies) const;

  FeatureOptions options_;
  Framing framing_;
  bool has_energy_;
  std::vector<float> window_;
  PowerSpectrum spectrum_;
  std::optional<MelBank> mel_bank_;
};

}  // namespace ds::data
