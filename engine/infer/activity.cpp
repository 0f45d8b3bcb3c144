#include "engine/infer/activity.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace ds {
namespace {

float sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

// Attractors come in order, and the first improbable one ends them.
int32_t count_speakers(std::span<const float> existence, double threshold) {
  const auto is_absent = [threshold](float logit) { return sigmoid(logit) < threshold; };
  return static_cast<int32_t>(std::find_if(existence.begin(), existence.end(), is_absent) - existence.begin());
}

}  // namespace

std::vector<Activity> speaker_activity(Stream& stream, const DiarizationNetwork& network, const NetworkOutput& output,
                                       const ChunkOptions& options) {
  std::vector<float> existence;
  if (network.counts_speakers()) {
    existence.resize(output.existence_logits.value().size());
    output.existence_logits.value().download<float>(stream, existence);
  }
  const std::vector<float> logits = output.speaker_logits.value().to_host(stream);

  const Layout& layout = *output.speaker_logits.layout();
  const int64_t width = network.most_speakers();
  const int32_t delay = network.label_delay();
  std::vector<Activity> all(layout.count());
  for (int32_t i = 0; i < layout.count(); ++i) {
    Activity& activity = all[i];
    activity.frames = layout.length(i);
    activity.speakers = network.counts_speakers() ? count_speakers(std::span(existence).subspan(i * width, width),
                                                                   options.attractor_threshold)
                                                  : network.most_speakers();
    activity.probabilities.resize(int64_t{activity.frames} * activity.speakers);
    for (int64_t t = delay; t < activity.frames; ++t) {
      const auto row = logits.begin() + (layout.offset(i) + t) * width;
      std::transform(row, row + activity.speakers, activity.probabilities.begin() + (t - delay) * activity.speakers,
                     sigmoid);
    }
  }
  return all;
}

std::vector<int32_t> talking(const Activity& activity, double threshold) {
  std::vector<int32_t> masks(activity.frames);
  for (int32_t t = 0; t < activity.frames; ++t) {
    for (int32_t k = 0; k < activity.speakers; ++k) masks[t] |= activity.at(t, k) > threshold ? 1 << k : 0;
  }
  return masks;
}

std::vector<int32_t> median_filter(std::span<const int32_t> masks, int32_t width) {
  const int64_t frames = std::ssize(masks), reach = width / 2;
  std::vector<int32_t> filtered(frames);
  for (int32_t left = std::reduce(masks.begin(), masks.end(), 0, std::bit_or()); left != 0; left &= left - 1) {
    const int32_t bit = left & -left;
    const auto vote = [&](int64_t t) { return t >= 0 && t < frames && (masks[t] & bit) != 0 ? 1 : 0; };
    int64_t votes = 0;
    for (int64_t t = -reach; t < frames; ++t) {
      votes += vote(t + reach) - vote(t - reach - 1);
      if (t >= 0 && votes > reach) filtered[t] |= bit;
    }
  }
  return filtered;
}

}  // namespace ds
