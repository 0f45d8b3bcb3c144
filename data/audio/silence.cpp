#include "data/audio/silence.h"

#include <algorithm>

#include "data/audio/audio_file.h"
#include "data/audio/level.h"

namespace ds::data {
namespace {

constexpr int64_t kLevelsPerSecond = 10;

}  // namespace

Silences::Silences(const AudioSource& source, int sample_rate)
    : window_(std::max<int64_t>(sample_rate / kLevelsPerSecond, 1)) {
  AudioStream audio(source, sample_rate);
  for (std::vector<float> samples = audio.read(window_); !samples.empty(); samples = audio.read(window_))
    energies_.push_back(static_cast<float>(energy(samples) / static_cast<double>(samples.size())));
}

bool Silences::is_digital(SampleRange range) const {
  const auto at = [this](int64_t window) {
    return energies_.begin() + std::min<int64_t>(window, std::ssize(energies_));
  };
  // A last frame may be centred on the very end, and then hears what came before it.
  const int64_t first = std::clamp<int64_t>(std::ssize(energies_) - 1, 0, range.begin / window_);
  return std::all_of(at(first), at((range.end + window_ - 1) / window_), [](float value) { return value == 0; });
}

std::vector<SampleRange> Silences::long_ones() const {
  constexpr int64_t kShortest = 5 * kLevelsPerSecond, kMargin = kLevelsPerSecond;
  constexpr float kTenDecibels = 10, kInaudible = 1e-6F;
  std::vector<SampleRange> found;
  if (energies_.empty()) return found;
  const float loudest = *std::max_element(energies_.begin(), energies_.end());
  const auto level = [&](int64_t window) { return std::max(energies_[window], kInaudible * loudest); };
  for (int64_t first = 0, end = 0; first < std::ssize(energies_); first = end) {
    float low = level(first), high = low;
    double sum = 0;
    for (; end < std::ssize(energies_); ++end) {
      low = std::min(low, level(end));
      high = std::max(high, level(end));
      if (high > kTenDecibels * low) break;
      sum += level(end);
    }
    if (end - first >= kShortest && kTenDecibels * sum / static_cast<double>(end - first) < loudest)
      found.push_back({(first + kMargin) * window_, (end - kMargin) * window_});
  }
  return found;
}

}  // namespace ds::data
