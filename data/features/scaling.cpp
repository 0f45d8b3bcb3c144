#include "data/features/scaling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/features/feature_options.h"

namespace ds::data {
namespace {

// Keeps silence, whose variance is zero, finite.
constexpr double kKaldiVarianceFloor = 1e-20;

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

std::vector<float> global_scales(const Cmvn& cmvn) {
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

std::vector<float> means_of(const Replay& replay, int width, bool pooled) {
  Totals totals{.sums = std::vector<double>(width)};
  for_each_frame(replay, width, [&](const float* frame) { totals.add(frame); });
  if (pooled) totals.pool();
  return totals.means();
}

std::vector<float> inverse_deviations(const Replay& replay, const std::vector<float>& means, const Deviation& kind,
                                      bool pooled) {
  const int width = static_cast<int>(means.size());
  Totals totals{.sums = std::vector<double>(width)};
  std::vector<float> squares(width), scales(width);
  for_each_frame(replay, width, [&](const float* frame) {
    for (int band = 0; band < width; ++band) squares[band] = (frame[band] - means[band]) * (frame[band] - means[band]);
    totals.add(squares.data());
  });
  if (pooled) totals.pool();
  const double divisor = std::max(totals.count - (kind.unbiased ? 1 : 0), 1.0);
  for (int band = 0; band < width; ++band) {
    const double deviation = std::sqrt(totals.sums[band] / divisor + kind.added_to_variance) + kind.added;
    scales[band] = static_cast<float>(1 / std::max(deviation, kind.floor));
  }
  return scales;
}

Scale scale_columns(std::vector<float> means, std::vector<float> scales, float pace) {
  scales.resize(means.size(), 1);
  return [means = std::move(means), scales = std::move(scales), pace](std::span<float> features) mutable {
    const size_t width = means.size();
    for (size_t row = 0; width > 0 && row < features.size(); row += width) {
      if (pace > 0 && !is_digital_silence(features.subspan(row, width))) {
        for (size_t band = 0; band < width; ++band) means[band] += pace * (features[row + band] - means[band]);
      }
      for (size_t band = 0; band < width; ++band)
        features[row + band] = (features[row + band] - means[band]) * scales[band];
    }
  };
}

Scale scale_by_normalize(const FeatureOptions& options, int width, const Replay& replay) {
  if (options.normalize == Normalization::none) return scale_columns({});
  if (!options.uses_cmvn()) {
    const bool pooled = options.normalize == Normalization::utterance;
    const std::vector<float> means = means_of(replay, width, pooled);
    return scale_columns(means, inverse_deviations(replay, means, options.front_end->deviation, pooled));
  }
  if (options.cmvn.empty())
    fail("--normalize {} needs the statistics of a corpus, and there are none", settings_of(options).at("normalize"));
  std::vector<float> means(options.cmvn.width());
  for (size_t band = 0; band < means.size(); ++band)
    means[band] = static_cast<float>(options.cmvn.sums[band] / options.cmvn.count);
  const double pace = options.window_stride / (options.window_stride + options.causal_seconds);
  return scale_columns(std::move(means), options.norm_vars ? global_scales(options.cmvn) : std::vector<float>(),
                       options.normalize == Normalization::causal ? static_cast<float>(pace) : 0);
}

std::string_view normalize_if_it_replays(const FeatureOptions& options) {
  return options.normalize == Normalization::utterance || options.normalize == Normalization::band ? "normalize" : "";
}

}  // namespace ds::data
