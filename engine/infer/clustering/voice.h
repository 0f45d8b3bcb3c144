#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

namespace ds::clustering {

// An embedding, or a sum of some.
using Voice = std::vector<float>;

struct KnownVoice {
  std::string name;
  Voice voice;
};

// The cosine, for two of unit length. Its separate sums let the compiler use vectors.
inline float similarity(const Voice& a, const Voice& b) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> sums{};
  size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes) {
    for (size_t k = 0; k < kLanes; ++k) sums[k] += a[i + k] * b[i + k];
  }
  float sum = 0;
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  for (const float part : sums) sum += part;
  return sum;
}

// Zeros stay zeros.
inline Voice at_unit_length(Voice voice) {
  const float length = std::sqrt(similarity(voice, voice));
  for (float& value : voice) value = length > 0 ? value / length : 0;
  return voice;
}

// An empty `sum` counts as zeros.
inline void add_voice(const Voice& voice, Voice& sum) {
  sum.resize(voice.size());
  for (size_t i = 0; i < voice.size(); ++i) sum[i] += voice[i];
}

}  // namespace ds::clustering
