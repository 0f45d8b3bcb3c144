#pragma once

#include <vector>

#include "data/features/spectra.h"

namespace ds::data {

// The part of feature extraction that looks at one frame at a time: window, spectrum, mel bands, logarithm.
class Analyzer {
 public:
  // Throws UsageError for settings that contradict one another.
  explicit Analyzer(const FeatureOptions& options);

  const Framing& framing() const { return plan_.framing; }
  int width() const { return plan_.width(); }

  // [frames, width]. The excerpt must cover framing().samples_of() them.
  std::vector<float> operator()(const Excerpt& excerpt, IndexRange frames) const;

 private:
  SpectraPlan plan_;
};

}  // namespace ds::data
