#include "data/augmentation/speed.h"

#include <algorithm>

#include "data/audio/resample.h"

namespace ds::data {
namespace {

// Pieces are a few pitch periods long, and the search spans one period of a low voice.
constexpr double kPieceSeconds = 0.030;
constexpr double kOverlapSeconds = 0.008;
constexpr double kSearchSeconds = 0.014;

// The offset into `candidates`, below distances.size(), at which they differ least from `wanted`.
int64_t best_match(std::span<const float> wanted, const float* candidates, std::vector<float>& distances) {
  std::fill(distances.begin(), distances.end(), 0.0F);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const float sample = wanted[i];
    for (size_t offset = 0; offset < distances.size(); ++offset) {
      const float difference = candidates[i + offset] - sample;
      distances[offset] += difference * difference;
    }
  }
  return std::min_element(distances.begin(), distances.end()) - distances.begin();
}

}  // namespace

int64_t length_at_speed(int64_t length, double speed) { return resampled_length(length, speed, 1); }

std::vector<float> change_tempo(std::span<const float> samples, int sample_rate, double speed) {
  const auto piece = static_cast<int64_t>(kPieceSeconds * sample_rate);
  const auto overlap = static_cast<int64_t>(kOverlapSeconds * sample_rate);
  const auto search = static_cast<int64_t>(kSearchSeconds * sample_rate);
  const int64_t length = length_at_speed(std::ssize(samples), speed);

  // The last pieces are taken from further back, so that only a very short clip is ever read past its end.
  const int64_t reach = search + piece + overlap;
  std::vector<float> extended;
  if (std::ssize(samples) < reach) {
    extended.assign(samples.begin(), samples.end());
    extended.resize(reach);
    samples = extended;
  }

  std::vector<float> result(length), distances(search);
  int64_t continuation = 0;  // what follows the previous piece in the input
  for (int64_t out = 0; out < length; out += piece) {
    const int64_t count = std::min(piece, length - out);
    const int64_t faded = std::min(overlap, count);
    const auto nominal = static_cast<int64_t>(static_cast<double>(out) * speed);
    const int64_t needed = out + count < length ? count + overlap : count;
    const int64_t earliest = std::clamp<int64_t>(nominal - search / 2, 0, std::ssize(samples) - search - needed);
    const std::span<const float> tail = samples.subspan(continuation, faded);
    const int64_t start = earliest + best_match(tail, &samples[earliest], distances);
    std::copy_n(&samples[start], count, &result[out]);
    for (int64_t i = 0; i < faded; ++i) {
      const float weight = (static_cast<float>(i) + 0.5F) / static_cast<float>(overlap);
      result[out + i] = tail[i] + weight * (result[out + i] - tail[i]);
    }
    continuation = start + count;
  }
  return result;
}

std::vector<float> change_playback_rate(std::span<const float> samples, double speed) {
  return resample(samples, speed, 1);
}

std::vector<float> stretch_frames(std::span<const float> features, int width, double speed) {
  const int64_t frames = std::ssize(features) / width;
  const int64_t stretched = length_at_speed(frames, speed);
  std::vector<float> result(stretched * width);
  for (int64_t frame = 0; frame < stretched; ++frame) {
    const double place =
        static_cast<double>(frame * (frames - 1)) / static_cast<double>(std::max<int64_t>(stretched - 1, 1));
    const auto whole = static_cast<int64_t>(place);
    const auto weight = static_cast<float>(place - static_cast<double>(whole));
    const float* before = &features[whole * width];
    const float* after = &features[std::min(whole + 1, frames - 1) * width];
    for (int i = 0; i < width; ++i) result[frame * width + i] = before[i] + weight * (after[i] - before[i]);
  }
  return result;
}

}  // namespace ds::data
