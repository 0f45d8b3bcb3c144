#pragma once

#include <span>
#include <vector>

#include "engine/nn/layers.h"
#include "engine/ops/loop_linear.h"
#include "engine/ops/rnn_attention.h"
#include "models/hybrid/architecture.h"

namespace ds::hybrid {

// The parameters of an attention. Those that its type lacks are null.
struct Attention {
  Attention(const Scope& scope, const Hybrid& options);

  AttentionType type;
  Linear keys;
  const Parameter& query_weight;
  const Parameter *query_bias = nullptr, *mix = nullptr, *filters = nullptr, *gain = nullptr;
};

// An attention on its way through one batch. It has a row for each hypothesis, and at first one for each utterance.
class AttentionSteps {
 public:
  AttentionSteps(Context& ctx, const Attention& attention, const Var& encoded);

  // How many rows each utterance has.
  const LayoutPtr& rows() const { return queries_.queries(); }
  // Goes on with copies of these rows, which must be in the order of their utterances.
  void select(Context& ctx, std::span<const int32_t> parents);
  // [rows, dunits] of decoder states -> [rows, eprojs]
  Var operator()(Context& ctx, const Var& states);

 private:
  Var scores(Context& ctx, const Var& vectors) const;

  const Attention& attention_;
  Var encoded_, keys_;
  LoopLinear query_;
  FrameQueries queries_;
  std::vector<int32_t> utterances_;  // of each row
  Var previous_;                     // the last weights, if they are needed
};

}  // namespace ds::hybrid
