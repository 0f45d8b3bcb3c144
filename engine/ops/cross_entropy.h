#pragma once

#include <span>

#include "engine/core/context.h"

namespace ds {

// A row's target weights are `gold` on its own label, plus `spread`, which is
// empty or has a weight for each class.
struct TargetWeights {
  float gold = 1;
  std::span<const float> spread;
};

// [rows, classes] of logits, with a label for each row -> [sequences] of
// -sum(weight * log softmax).
Var cross_entropy(Context& ctx, const Var& logits, std::span<const int32_t> labels, const TargetWeights& weights = {});

// [sequences]: how many rows have their label as the first of their largest
// logits.
Tensor count_hits(Context& ctx, const Var& logits, std::span<const int32_t> labels);

}  // namespace ds
