#include "data/features/scaling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ds::data {
namespace {

// These keep silence, whose deviation is zero, finite. The last three are EEND's, Kaldi's and wav2vec 2.0's.
constexpr double kDeviationFloor = 1e-5;
constexpr double kEendDeviationFloor = 1e-10;
constexpr double kKaldiVarianceFloor = 1e-20;
constexpr double kWaveformVarianceGuard = 1e-7;

template <class Visit>
void for_each_frame(const Replay& replay, int width, const Visit& visit) {
  replay([&](std::span<const float> block) {
    for (size_t row = 0; row < block.size(); row += width) visit(&block[row]);
  });
}

struct Totals {
  std::vector<double> sums;
  double count = 0;

  void add(const float* frame) {
    for (size_t band = 0; band < sums.size(); ++band) sums[band] += frame[band];
    ++count;
  }
  // Gives each band the total of all.
  void pool() {
    std::fill(sums.begin(), sums.end(), std::accumulate(sums.begin(), sums.end(), 0.0));
    count *= static_cast<double>(sums.size());
  }
  std::vector<float> means() const {
    std::vector<float> result(sums.size());
    for (size_t band = 0; band < sums.size(); ++band)
      result[band] = static_cast<float>(sums[band] / std::max(count, 1.0));
    return result;
  }
};

std::vector<float> means_of(const Replay& replay, int width, bool pooled) {
  Totals totals{.sums = std::vector<double>(width)};
  for_each_frame(replay, width, [&](const float* frame) { totals.add(frame); });
  if (pooled) totals.pool();
  return totals.means();
}

struct Deviation {
  bool pooled = false;
  bool unbiased = false;
  double floor = 0;
  double added_to_variance = 0, added = 0;
};

// Each toolkit has its own. The last is deepspeech.pytorch's.
Deviation deviation_for(FeatureKind kind, bool pooled) {
  if (kind == FeatureKind::waveform) return {.added_to_variance = kWaveformVarianceGuard};
  if (kind == FeatureKind::nemo_mel) return {.pooled = pooled, .unbiased = true, .added = kDeviationFloor};
  return {.pooled = pooled, .unbiased = true, .floor = kDeviationFloor};
}

std::vector<float> inverse_deviations(const Replay& replay, const std::vector<float>& means, const Deviation& kind) {
  const int width = static_cast<int>(means.size());
  Totals totals{.sums = std::vector<double>(width)};
  std::vector<float> squares(width), scales(width);
  for_each_frame(replay, width, [&](const float* frame) {
    for (int band = 0; band < width; ++band) squares[band] = (frame[band] - means[band]) * (frame[band] - means[band]);
    totals.add(squares.data());
  });
  if (kind.pooled) totals.pool();
  const double divisor = std::max(totals.count - (kind.unbiased ? 1 : 0), 1.0);
  for (int band = 0; band < width; ++band) {
    const double deviation = std::sqrt(totals.sums[band] / divisor + kind.added_to_variance) + kind.added;
    scales[band] = static_cast<float>(1 / std::max(deviation, kind.floor));
  }
  return scales;
}

// Two-means clustering. Where the levels are all alike, the result is below them all.
double loudness_threshold(const std::vector<double>& levels) {
  constexpr int kRounds = 10;
  if (levels.empty()) return 0;
  const auto [lowest, highest] = std::minmax_element(levels.begin(), levels.end());
  double threshold = (*lowest + *highest) / 2;
  for (int round = 0; round < kRounds; ++round) {
    double sums[2] = {}, counts[2] = {};
    for (const double level : levels) {
      const int side = level >= threshold ? 1 : 0;
      sums[side] += level;
      ++counts[side];
    }
    if (counts[0] == 0 || counts[1] == 0) return *lowest - 1;
    threshold = (sums[0] / counts[0] + sums[1] / counts[1]) / 2;
  }
  return threshold;
}

std::vector<float> means_of_loud_frames(const Replay& replay, int width) {
  const auto level_of = [width](const float* frame) { return std::accumulate(frame, frame + width, 0.0); };
  std::vector<double> levels;
  for_each_frame(replay, width, [&](const float* frame) { levels.push_back(level_of(frame)); });
  const double threshold = loudness_threshold(levels);
  Totals totals{.sums = std::vector<double>(width)};
  for_each_frame(replay, width, [&](const float* frame) {
    if (level_of(frame) > threshold) totals.add(frame);
  });
  return totals.means();
}

std::vector<float> inverse_deviations(const Cmvn& cmvn) {
  std::vector<float> scales(cmvn.width());
  for (int band = 0; band < cmvn.width(); ++band) {
    const double mean = cmvn.sums[band] / cmvn.count;
    const double variance = cmvn.squares[band] / cmvn.count - mean * mean;
    scales[band] = static_cast<float>(1 / std::sqrt(std::max(variance, kKaldiVarianceFloor)));
  }
  return scales;
}

// Every band then has the logarithm's floor, which lies so far down that it would spoil the means for seconds.
bool is_digital_silence(std::span<const float> frame) {
  return frame.size() > 1 && std::adjacent_find(frame.begin(), frame.end(), std::not_equal_to<>()) == frame.end();
}

}  // namespace

bool needs_replay(const FeatureOptions& options) {
  if (options.kind != FeatureKind::eend)
    return options.normalize == Normalization::utterance || options.normalize == Normalization::band;
  const InputTransform transform = options.eend.transform;
  return transform == InputTransform::logmel23_mn || transform == InputTransform::logmel23_mvn ||
         transform == InputTransform::logmel23_swn;
}

Scaling::Scaling(const FeatureOptions& options, int width, const Replay& replay) {
  if (options.kind == FeatureKind::eend) {
    const InputTransform transform = options.eend.transform;
    if (transform == InputTransform::logmel23_swn) means_ = means_of_loud_frames(replay, width);
    if (transform == InputTransform::logmel23_mn || transform == InputTransform::logmel23_mvn)
      means_ = means_of(replay, width, /*pooled=*/false);
    if (transform == InputTransform::logmel23_mvn)
      scales_ = inverse_deviations(replay, means_, {.floor = kEendDeviationFloor});
  } else if (options.uses_cmvn()) {
    if (options.cmvn.empty())
      fail("--normalize {} needs the statistics of a corpus, and there are none", settings_of(options).at("normalize"));
    for (const double sum : options.cmvn.sums) means_.push_back(static_cast<float>(sum / options.cmvn.count));
    if (options.norm_vars) scales_ = inverse_deviations(options.cmvn);
    if (options.normalize == Normalization::causal)
      pace_ = static_cast<float>(options.window_stride / (options.window_stride + options.causal_seconds));
  } else if (options.normalize != Normalization::none) {
    const bool pooled = options.normalize == Normalization::utterance;
    means_ = means_of(replay, width, pooled);
    scales_ = inverse_deviations(replay, means_, deviation_for(options.kind, pooled));
  }
  scales_.resize(means_.size(), 1);
}

void Scaling::apply(std::span<float> features) {
  const size_t width = means_.size();
  for (size_t row = 0; width > 0 && row < features.size(); row += width) {
    if (pace_ > 0 && !is_digital_silence(features.subspan(row, width))) {
      for (size_t band = 0; band < width; ++band) means_[band] += pace_ * (features[row + band] - means_[band]);
    }
    for (size_t band = 0; band < width; ++band)
      features[row + band] = (features[row + band] - means_[band]) * scales_[band];
  }
}

}  // namespace ds::data
