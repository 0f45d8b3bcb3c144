// From logits of the sets {}, {0}, {1}, {2}, {0,1}, {0,2} and {1,2} to a logit for each of the three speakers: the
// log-sum-exp of the sets that hold the speaker, less that of the others. All matrices are f32.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"

namespace ds::kernels {

constexpr int kSpeakerSets = 7, kSetSpeakers = 3;

struct PowersetForward {
  In x;   // [frames, 7]
  Out y;  // [frames, 3]
};
DS_KERNEL(PowersetForward);

struct PowersetBackward {
  In x, dy;
  Out dx;
};
DS_KERNEL(PowersetBackward);

DS_HOST_DEVICE inline bool set_holds(int set, int speaker) {
  constexpr int kMembers = 06534210;  // an octal digit for each set, with a bit for each speaker
  return (kMembers >> (kSetSpeakers * set + speaker) & 1) != 0;
}

DS_HOST_DEVICE inline float log_sum_of_sets(const float* x, int speaker, bool holding) {
  float top = -INFINITY, sum = 0;
  for (int set = 0; set < kSpeakerSets; ++set) top = set_holds(set, speaker) == holding ? fmaxf(top, x[set]) : top;
  for (int set = 0; set < kSpeakerSets; ++set) sum += set_holds(set, speaker) == holding ? expf(x[set] - top) : 0.0F;
  return top + logf(sum);
}

DS_HOST_DEVICE inline void powerset_row(const float* x, float* y) {
  for (int k = 0; k < kSetSpeakers; ++k) y[k] = log_sum_of_sets(x, k, true) - log_sum_of_sets(x, k, false);
}

DS_HOST_DEVICE inline void powerset_gradient_row(const float* x, const float* dy, float* dx) {
  for (int set = 0; set < kSpeakerSets; ++set) dx[set] = 0;
  for (int k = 0; k < kSetSpeakers; ++k) {
    const float with = log_sum_of_sets(x, k, true), without = log_sum_of_sets(x, k, false);
    for (int set = 0; set < kSpeakerSets; ++set)
      dx[set] += dy[k] * (set_holds(set, k) ? expf(x[set] - with) : -expf(x[set] - without));
  }
}

}  // namespace ds::kernels
