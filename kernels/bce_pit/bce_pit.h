// Permutation-invariant binary cross-entropy. For a sequence of n speakers with logits z, labels y and delay d,
//
//   cost[i, j] = sum over t >= d of softplus(z[t, i]) - z[t, i] y[t - d, j],   for i, j < n
//   loss = min over permutations p of the mean over i of cost[i, p(i)]
//
// With no speakers the loss is 0. A NaN among the logits that count gives a NaN loss.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "common/hungarian.h"
#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

// The bits of a mask, less its sign.
constexpr int32_t kMostPitSpeakers = 31;

// On the host.
struct PitTargets {
  std::span<const int32_t> masks;     // [frames]; bit j is y[t, j]
  std::span<const int32_t> speakers;  // [sequences]
  int32_t delay;
};

struct BcePitForward {
  const Layout& layout;
  PitTargets targets;
  In logits;    // [frames, width]
  Out losses;   // [sequences]
  Out pairing;  // i32 [sequences, width]: p(i), or -1 for a column that does not count
};
DS_KERNEL(BcePitForward);

// dlogits[t, i] = dlosses[sequence] * (sigmoid(z[t, i]) - y[t - d, p(i)]) / n, where the logit counts, and else 0.
struct BcePitBackward {
  const Layout& layout;
  PitTargets targets;
  In logits, pairing, dlosses;
  Out dlogits;
};
DS_KERNEL(BcePitBackward);

DS_HOST_DEVICE inline bool talks(int32_t mask, int32_t speaker) { return (mask >> speaker & 1) != 0; }

// The cross-entropy is the sum of two parts that cannot cancel, of which only the cheap one depends on the label.
DS_HOST_DEVICE inline float cost_of_doubt(float z) { return log1pf(expf(-fabsf(z))); }
DS_HOST_DEVICE inline float cost_of_error(float z, bool label) { return (z > 0) == label ? 0 : fabsf(z); }

DS_HOST_DEVICE inline float bce_slope(float z, bool label) { return label ? -1 / (1 + expf(z)) : 1 / (1 + expf(-z)); }

struct PairCosts {
  const double* values;  // [speakers, speakers]
  int32_t speakers;

  constexpr double operator()(int32_t output, int32_t label) const { return values[output * speakers + label]; }
};

// Fills one sequence's `width` elements of the pairing, and returns its loss.
DS_HOST_DEVICE inline float pair_speakers(const PairCosts& costs, int32_t width, int32_t* pairing) {
  const int32_t n = costs.speakers;
  for (int32_t i = 0; i < width; ++i) pairing[i] = i < n ? i : -1;
  double all = 0;
  for (int32_t k = 0; k < n * n; ++k) all += costs.values[k];
  if (n == 0 || !(all < HUGE_VAL)) return static_cast<float>(all);

  HungarianColumn labels[kMostPitSpeakers + 1];
  pair_cheapest(n, n, costs, labels);
  double least = 0;
  for (int32_t j = 0; j < n; ++j) {
    pairing[labels[j].owner] = j;
    least += costs(labels[j].owner, j);
  }
  return static_cast<float>(least / n);
}

}  // namespace ds::kernels
