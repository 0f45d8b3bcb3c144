#include "data/simulation/speech_frames.h"

#include <algorithm>
#include <cmath>

namespace ds::data {
namespace {

// About the frame's own mean, since cheap recorders add an offset.
double decibels(std::span<const float> frame) {
  double sum = 0, squares = 0;
  for (const double sample : frame) {
    sum += sample;
    squares += sample * sample;
  }
  const auto count = static_cast<double>(frame.size());
  return 10 * std::log10(std::max(squares / count - sum * sum / (count * count), 1e-15));
}

// A little above the background; but never so far under the peak that breath counts, nor so near that speech does not.
double speech_threshold(std::vector<double> levels) {
  constexpr double kAboveBackground = 10, kMostUnderPeak = 40, kLeastUnderPeak = 15, kInaudible = -100;
  std::sort(levels.begin(), levels.end());
  const double background = levels[levels.size() / 20], peak = levels[levels.size() - 1 - levels.size() / 100];
  return std::max(std::clamp(background + kAboveBackground, peak - kMostUnderPeak, peak - kLeastUnderPeak), kInaudible);
}

}  // namespace

std::vector<bool> find_speech(std::span<const float> samples, int frame_samples) {
  constexpr size_t kShortestSound = 3;  // shorter ones are clicks
  std::vector<double> levels(samples.size() / frame_samples);
  if (levels.empty()) return {};
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = decibels(samples.subspan(i * frame_samples, frame_samples));
  const double threshold = speech_threshold(levels);
  std::vector<bool> speech(levels.size());
  size_t run = 0;
  for (size_t i = 0; i < levels.size(); ++i) {
    run = levels[i] > threshold ? run + 1 : 0;
    for (size_t back = 0; run >= kShortestSound && back < kShortestSound; ++back) speech[i - back] = true;
  }
  return speech;
}

}  // namespace ds::data
