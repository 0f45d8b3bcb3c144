// The likeliest CTC path that spells each sequence's target, by Viterbi's algorithm. A path's states are blank, label
// 0, blank, label 1 ... blank. Of two equal ways into a state, the one from the later state wins.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/ctc/ctc.h"

namespace ds::kernels {

// A text is aligned even where the network rules it out, or gives NaN.
constexpr float kLeastAlignedLogProb = -1e4F;

// It needs a byte for each frame and state.
struct CtcAlignment {
  const Layout& layout;
  CtcTargets targets;
  In log_probs;  // [frames, classes]
  Out states;    // [frames] of int32; all -1 in a sequence whose target does not fit
  Out chosen;    // [frames]: the log-probability of each state's class
};
DS_KERNEL(CtcAlignment);

// One sequence's search.
struct ViterbiLattice {
  const float* log_probs;
  const int32_t* labels;
  int32_t classes, blank, frames, states;
  int32_t* path;
  float* chosen;
  double* scores = nullptr;  // scratch: [2, states], and then a byte for each frame and state

  // `all_labels` is the batch's, where the kernel can read them.
  ViterbiLattice(const CtcAlignment& a, const int32_t* all_labels, int32_t sequence)
      : log_probs(a.log_probs.as<float>() + a.layout.offset(sequence) * a.log_probs.cols),
        labels(all_labels + a.targets.layout.offset(sequence)),
        classes(static_cast<int32_t>(a.log_probs.cols)),
        blank(a.targets.blank),
        frames(a.layout.length(sequence)),
        states(2 * a.targets.layout.length(sequence) + 1),
        path(a.states.as<int32_t>() + a.layout.offset(sequence)),
        chosen(a.chosen.as<float>() + a.layout.offset(sequence)) {}

  int64_t scratch_doubles() const { return int64_t{2} * states + (int64_t{frames} * states + 7) / 8; }
  // The states that a path can be in at frame t, which may be -1.
  DS_HOST_DEVICE int32_t reachable(int32_t t) const { return 2 * t + 3 < states ? 2 * t + 3 : states; }

  // Call it for all reachable states of one frame before any of the next.
  DS_HOST_DEVICE void advance(int32_t t, int32_t state) const {
    // A blank may be left out, except between equal labels.
    const int longest_step = state >= 2 && class_of(state) != class_of(state - 2) ? 2 : 1;
    int step = 0;
    double best = score(t - 1, state);
    for (int other = 1; other <= longest_step; ++other) {
      const double from = score(t - 1, state - other);
      step = from > best ? other : step;
      best = from > best ? from : best;
    }
    scores[t % 2 * states + state] = best + log_prob(t, state);
    step_into(t, state) = static_cast<uint8_t>(step);
  }

  // A path ends on the last label or on the blank after it.
  DS_HOST_DEVICE void trace_back() const {
    int32_t state = score(frames - 1, states - 1) > score(frames - 1, states - 2) ? states - 1 : states - 2;
    const bool fits = score(frames - 1, state) > -INFINITY;
    for (int32_t t = frames - 1; t >= 0; --t) {
      path[t] = fits ? state : -1;
      chosen[t] = fits ? log_prob(t, state) : -INFINITY;
      if (fits) state -= step_into(t, state);
    }
  }

 private:
  DS_HOST_DEVICE int32_t class_of(int32_t state) const { return state % 2 == 0 ? blank : labels[state / 2]; }
  DS_HOST_DEVICE float log_prob(int64_t t, int32_t state) const {
    const float given = log_probs[t * classes + class_of(state)];
    return given > kLeastAlignedLogProb ? given : kLeastAlignedLogProb;
  }
  DS_HOST_DEVICE double score(int32_t t, int32_t state) const {
    if (state < 0 || state >= reachable(t)) return -INFINITY;
    return t < 0 ? 0 : scores[t % 2 * states + state];
  }
  DS_HOST_DEVICE uint8_t& step_into(int64_t t, int32_t state) const {
    return reinterpret_cast<uint8_t*>(scores + 2 * states)[t * states + state];
  }
};

}  // namespace ds::kernels
