// A row's loss is -sum over k of w[k] log softmax(x)[k], where w[k] = spread[k], plus `gold` if k is the row's label.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

struct SoftTargets {
  std::span<const int32_t> labels;  // host, [rows]
  float gold;
  In spread;    // [classes], optional
  float total;  // the sum of w
};

struct CrossEntropyForward {
  SoftTargets targets;
  In x;                // [rows, classes]
  Out loss, log_sums;  // [rows]; the second is log(sum of exp(x))
};
DS_KERNEL(CrossEntropyForward);

// dx = dloss (total softmax(x) - w)
struct CrossEntropyBackward {
  SoftTargets targets;
  In x, log_sums, dloss;
  Out dx;
};
DS_KERNEL(CrossEntropyBackward);

// 1 for a row whose label is the first of its largest scores, and 0 for any other or for one with a NaN.
struct FindHits {
  std::span<const int32_t> labels;  // host, [rows]
  In x;
  Out hits;  // [rows]
};
DS_KERNEL(FindHits);

struct SumSequences {
  const Layout& layout;
  In x;      // [rows]
  Out sums;  // [sequences]
};
DS_KERNEL(SumSequences);

// Whether the score of class k keeps the label from being a hit.
DS_HOST_DEVICE inline bool spoils_hit(const float* x, int k, int label) {
  return k < label ? !(x[k] < x[label]) : !(x[k] <= x[label]);
}

}  // namespace ds::kernels
