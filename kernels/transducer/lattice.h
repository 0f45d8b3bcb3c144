// The arithmetic of one node, which the back ends share.
#pragma once

#include <cmath>

#include "kernels/transducer/transducer.h"

namespace ds::kernels {

// All of a node's scores but kWhole, which `scores` must hold.
DS_HOST_DEVICE inline void finish_node_scores(const JointOutputs& outputs, const float* logits, int32_t label,
                                              float* scores) {
  scores[kOfBlank] = logits[outputs.blank] - scores[kWhole];
  scores[kOfLabel] = logits[label] - scores[kWhole];
  const float* durations = logits + outputs.classes;
  float largest = -INFINITY, sum = 0;
  for (int32_t j = 0; j < outputs.duration_count; ++j) largest = fmaxf(largest, durations[j]);
  for (int32_t j = 0; j < outputs.duration_count; ++j) sum += expf(durations[j] - largest);
  for (int32_t j = 0; j < outputs.duration_count; ++j) scores[kOfDurations + j] = durations[j] - largest - logf(sum);
}

// For a row whose classes hold dloss * (all shares) * p.
DS_HOST_DEVICE inline void finish_node_gradient(const JointOutputs& outputs, const float* scores, const float* shares,
                                                int32_t label, float dloss, float* gradient) {
  gradient[outputs.blank] -= dloss * shares[kOfBlank];
  gradient[label] -= dloss * shares[kOfLabel];
  float timed = 0;
  for (int32_t j = 0; j < outputs.duration_count; ++j) timed += shares[kOfDurations + j];
  for (int32_t j = 0; j < outputs.duration_count; ++j)
    gradient[outputs.classes + j] = dloss * (timed * expf(scores[kOfDurations + j]) - shares[kOfDurations + j]);
}

// ln of a sum of exponentials. It keeps a NaN.
struct RunningLogSum {
  double largest = -INFINITY;
  float sum = 0;

  DS_HOST_DEVICE void add(double term) {
    if (term == -INFINITY) return;
    if (term <= largest) {
      sum += expf(static_cast<float>(term - largest));
    } else {
      sum = sum * expf(static_cast<float>(largest - term)) + 1;
      largest = term;
    }
  }
  DS_HOST_DEVICE double value() const { return largest + logf(sum); }
};

// One sequence. alpha is ln P of reaching a node, and beta of going on from it to the end. They are doubles because
// their sums and ln P nearly cancel. A node needs only nodes of a smaller, or a larger, t + u.
struct NodeLattice {
  const LatticeRules& rules;
  int32_t frames, labels;
  bool as_rnnt;
  const float* scores;
  double *alpha, *beta;

  DS_HOST_DEVICE void set_alpha(int32_t t, int32_t u) const {
    RunningLogSum sum;
    if (t == 0 && u == 0) sum.add(0);
    for (int32_t written = 0; written <= 1 && written <= u; ++written) {
      for (int32_t j = 0; j < jumps(); ++j) {
        const int32_t length = frames_of(written, j);
        if (length > t || length + written == 0) continue;
        const int64_t source = node(t - length, u - written);
        sum.add(alpha[source] + weight(source, written, j));
      }
    }
    alpha[node(t, u)] = sum.value();
  }

  DS_HOST_DEVICE void set_beta(int32_t t, int32_t u) const {
    RunningLogSum sum;
    for (int32_t written = 0; written <= 1; ++written) {
      for (int32_t j = 0; j < jumps(); ++j) sum.add(way_on(t, u, written, j));
    }
    beta[node(t, u)] = sum.value();
  }

  DS_HOST_DEVICE float loss() const { return frames == 0 ? INFINITY : static_cast<float>(-beta[0]) * scale(); }

  DS_HOST_DEVICE void set_shares(int32_t t, int32_t u, float* all_shares) const {
    float* shares = all_shares + node(t, u) * width();
    for (int32_t column = 0; column < width(); ++column) shares[column] = 0;
    if (beta[0] == -INFINITY) return;
    for (int32_t written = 0; written <= 1; ++written) {
      const float factor = scale() * (written == 1 ? 1 + rules.fast_emit : 1);
      for (int32_t j = 0; j < jumps(); ++j) {
        const float share = factor * expf(static_cast<float>(alpha[node(t, u)] + way_on(t, u, written, j) - beta[0]));
        shares[kWhole] += share;
        shares[kOfBlank + written] += share;
        if (!as_rnnt) shares[kOfDurations + j] += share;
      }
    }
  }

  // An arc writes 0 labels or 1, and is the j-th of the jumps.
  DS_HOST_DEVICE int32_t jumps() const { return as_rnnt ? 1 : rules.outputs.duration_count; }
  DS_HOST_DEVICE int32_t frames_of(int32_t written, int32_t j) const {
    return as_rnnt ? 1 - written : rules.outputs.durations[j];
  }
  DS_HOST_DEVICE float weight(int64_t source, int32_t written, int32_t j) const {
    const float* own = scores + source * width();
    return own[kOfBlank + written] + (as_rnnt ? 0 : own[kOfDurations + j] - rules.sigma);
  }
  // ln P of taking an arc and going on to the end, which only a blank may enter, and must land on.
  DS_HOST_DEVICE double way_on(int32_t t, int32_t u, int32_t written, int32_t j) const {
    const int32_t length = frames_of(written, j);
    if (length + written == 0 || u + written > labels) return -INFINITY;
    if (t + length < frames) return weight(node(t, u), written, j) + beta[node(t + length, u + written)];
    return t + length == frames && u == labels ? weight(node(t, u), written, j) : -INFINITY;
  }

  DS_HOST_DEVICE int64_t node(int32_t t, int32_t u) const { return int64_t{t} * (labels + 1) + u; }
  DS_HOST_DEVICE int32_t width() const { return kOfDurations + rules.outputs.duration_count; }
  DS_HOST_DEVICE float scale() const { return rules.per_label && labels > 0 ? 1 / static_cast<float>(labels) : 1; }
};

}  // namespace ds::kernels
