#include "models/whisper/loudness.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/ops/linear.h"
#include "models/whisper/encoder.h"

namespace ds::whisper {

Loudness::Loudness(std::span<const float> levels)
    : is_constant_(std::ranges::adjacent_find(levels, std::not_equal_to()) == levels.end()) {
  for (size_t t = 0; t < levels.size(); t += kStride)
    levels_.push_back((levels[t] + levels[std::min(t + 1, levels.size() - 1)]) / 2);
  std::vector<float> sorted = levels_;
  std::erase_if(sorted, [](float level) { return !std::isfinite(level); });
  if (sorted.empty()) return;
  std::ranges::sort(sorted);
  // A level of 1 is 40 dB. The second term keeps a hum from counting as loud beside digital silence.
  const float background = sorted[sorted.size() / 10], voice = sorted[sorted.size() * 9 / 10];
  threshold_ = std::max(background + 0.4F * (voice - background), voice - 0.5F);
}

std::vector<Loudness> Loudness::of_batch(Stream& stream, const Var& features) {
  Context exact(stream, Mode::inference);
  const std::vector<float> shares(features.cols(), 1 / static_cast<float>(features.cols()));
  const std::vector<float> levels =
      linear(exact, features, Var(Tensor::from_host(stream, {1, features.cols()}, shares))).value().to_host(stream);
  const Layout& layout = *features.layout();
  std::vector<Loudness> all;
  all.reserve(layout.count());
  for (int32_t u = 0; u < layout.count(); ++u)
    all.emplace_back(std::span(levels).subspan(layout.offset(u), layout.length(u)));
  return all;
}

int32_t Loudness::loud_among(Frames frames) const {
  int32_t count = 0;
  for (int32_t t = frames.first; t < frames.end; ++t) count += is_loud(t) ? 1 : 0;
  return count;
}

Frames Loudness::main_sound(Frames frames) const {
  constexpr int32_t kLongestDip = kFramesPerSecond / 4;
  Frames longest{frames.first, frames.first + 1}, run;
  for (int32_t t = frames.first; t < frames.end; ++t) {
    if (!is_loud(t)) continue;
    run = {run.size() > 0 && t - run.end <= kLongestDip ? run.first : t, t + 1};
    if (run.size() >= longest.size()) longest = run;
  }
  return longest;
}

int32_t Loudness::quietest(Frames frames) const {
  constexpr int32_t kReach = kFramesPerSecond / 6;
  int32_t best = frames.first;
  float least = std::numeric_limits<float>::infinity();
  for (int32_t t = frames.first; t < frames.end; ++t) {
    float sum = 0;
    for (int32_t near = t - kReach; near <= t + kReach; ++near)
      sum += levels_[std::clamp<int64_t>(near, 0, std::ssize(levels_) - 1)];
    if (sum > least) continue;
    least = sum;
    best = t;
  }
  return best;
}

}  // namespace ds::whisper
