#pragma once

#include <span>

#include "engine/core/context.h"
#include "engine/core/targets.h"
#include "kernels/transducer/transducer.h"

namespace ds {

using kernels::JointOutputs;
using kernels::LatticeRules;

// A node's logits are weight * relu(its frame + its prediction) + bias.
struct Joint {
  Var frames, predictions;  // in f32, of one width
  Var weight, bias;

  // Of the nodes that have those rows.
  Var logits(Context& ctx, std::span<const int32_t> frame_rows, std::span<const int32_t> prediction_rows) const;
};

// [sequences] of -ln P(target), fused with the joint: it takes about 80 bytes a node, and one tile of logits. A
// sequence has a prediction for each of its labels and one more. In training, a TDT sequence gets the RNN-T loss of its
// classes with the chance `omega`, drawn from its key. A target that no path spells gets an infinite loss and no
// gradient.
Var transducer_loss(Context& ctx, const Joint& joint, const Targets& targets, const LatticeRules& rules,
                    float omega = 0);

// For a search: each row's kernels::NodeColumn scores, of which the label's means nothing.
Tensor node_scores(const Context& ctx, const Var& logits, const JointOutputs& outputs);

}  // namespace ds
