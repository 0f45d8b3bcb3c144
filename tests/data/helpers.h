#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "data/corpus/corpus.h"
#include "tests/support/audio.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::data {

using test::error_of;
using test::hiss;
using test::Mentions;
using test::tone;
using test::wav_bytes;
using testing::ElementsAre;
using testing::IsEmpty;

// Infinite if the sizes differ or a value is NaN.
template <class A, class B>
double max_difference(const A& a, const B& b) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (a.size() != b.size()) return kInfinity;
  double worst = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(static_cast<double>(a[i]) - b[i]);
    worst = std::isnan(difference) ? kInfinity : std::max(worst, difference);
  }
  return worst;
}

inline double rms(std::span<const float> samples) {
  double sum = 0;
  for (const double sample : samples) sum += sample * sample;
  return std::sqrt(sum / static_cast<double>(samples.size()));
}

// A folder for clips and manifests, and a place for warnings.
class WithFiles : public testing::Test {
 protected:
  std::filesystem::path write_clip(std::string_view name, int64_t samples) const {
    return folder_.write(name, wav_bytes(hiss(samples, samples)));
  }
  Warn warn() {
    return [this](const std::string& warning) { warnings_.push_back(warning); };
  }
  Corpus read(std::string_view manifest) {
    return Corpus::read({folder_.write("rows.csv", manifest).string()}, 16000, /*threads=*/3, warn());
  }

  test::TempDir folder_;
  std::vector<std::string> warnings_;
};

}  // namespace ds::data
