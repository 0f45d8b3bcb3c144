#include "data/features/neighbours.h"

#include <algorithm>

namespace ds::data {

std::vector<float> with_deltas(std::span<const float> features, int width) {
  constexpr int kTaps = 2 * kDeltaReach + 1;
  // The second row is the first convolved with itself.
  constexpr float kFirst[kTaps] = {0, 0, -0.2F, -0.1F, 0, 0.1F, 0.2F, 0, 0};
  constexpr float kSecond[kTaps] = {0.04F, 0.04F, 0.01F, -0.04F, -0.1F, -0.04F, 0.01F, 0.04F, 0.04F};
  const int64_t frames = std::ssize(features) / width;
  std::vector<float> result(3 * features.size());
  for (int64_t frame = 0; frame < frames; ++frame) {
    float* row = &result[frame * 3 * width];
    std::copy_n(&features[frame * width], width, row);
    for (int tap = 0; tap < kTaps; ++tap) {
      const float* neighbour = &features[std::clamp<int64_t>(frame + tap - kDeltaReach, 0, frames - 1) * width];
      for (int band = 0; band < width; ++band) row[width + band] += kFirst[tap] * neighbour[band];
      for (int band = 0; band < width; ++band) row[2 * width + band] += kSecond[tap] * neighbour[band];
    }
  }
  return result;
}

std::vector<float> side_by_side(std::span<const float> left, int left_width, std::span<const float> right,
                                int right_width) {
  const int64_t frames = std::ssize(left) / left_width;
  std::vector<float> result(frames * (left_width + right_width));
  auto out = result.begin();
  for (int64_t frame = 0; frame < frames; ++frame) {
    out = std::copy_n(&left[frame * left_width], left_width, out);
    out = std::copy_n(&right[frame * right_width], right_width, out);
  }
  return result;
}

std::vector<float> splice(std::span<const float> features, int width, const Splice& rows) {
  const int64_t frames = std::ssize(features) / width, extent = 2 * rows.context + 1;
  std::vector<float> result(rows.count * extent * width);
  for (int64_t row = 0; row < rows.count; ++row) {
    const int64_t start = rows.first + row * rows.step - rows.context;
    const int64_t begin = std::max<int64_t>(start, 0), end = std::min(start + extent, frames);
    std::copy_n(&features[begin * width], (end - begin) * width, &result[(row * extent + begin - start) * width]);
  }
  return result;
}

}  // namespace ds::data
