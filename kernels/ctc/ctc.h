// Connectionist temporal classification: loss = -ln P(target | frames) for each sequence, divided by nothing.
// Targets may have any length. One that cannot fit its frames has infinite loss and no gradient; an empty target on
// no frames has loss 0. A NaN among the log-probabilities that a target uses gives a NaN loss.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

struct CtcTargets {
  const Layout& layout;
  std::span<const int32_t> labels;  // host; never the blank
  int32_t blank;
};

struct CtcForward {
  const Layout& layout;
  CtcTargets targets;
  In log_probs;  // [frames, classes]
  Out losses;    // [sequences]
  Saved* saved;  // null in inference
};
DS_KERNEL(CtcForward);

// dlog_probs[t, k] = -dlosses[sequence] * P(the alignment has class k at frame t | target)
struct CtcBackward {
  const Layout& layout;
  CtcTargets targets;
  In log_probs;
  Saved& saved;
  In dlosses;
  Out dlog_probs;
};
DS_KERNEL(CtcBackward);

}  // namespace ds::kernels
