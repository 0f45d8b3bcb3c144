// Each block adds its result to its input and normalises the sum.
#pragma once

#include "engine/nn/feed_forward.h"
#include "engine/nn/multi_head_attention.h"
#include "models/transformer/architecture.h"

namespace ds::transformer {

class AttentionBlock {
 public:
  using Sees = MultiHeadAttention::Sees;
  using Form = AttentionSpec::Form;

  // The form is `self` or `memory`.
  AttentionBlock(const Scope& scope, const Transformer& options, Form form = Form::self);

  Var operator()(Context& ctx, const Var& x, Sees sees = Sees::all) const;
  Var across(Context& ctx, const Var& x, const Var& memory) const;
  KeysAndValues project(Context& ctx, const Var& memory) const { return attention_.project(ctx, memory); }
  Var operator()(Context& ctx, const Var& x, const KeysAndValues& memory) const;
  Var step(Context& ctx, const Var& x, const KvCache& cache, int32_t layer) const;
  Var step_over(Context& ctx, const Var& x, const KeysAndValues& memory, const SourceFrames& frames) const;

 private:
  MultiHeadAttention attention_;
  LayerNorm norm_;
  Dropout dropout_;
};

class FeedForwardBlock {
 public:
  FeedForwardBlock(const Scope& scope, const Transformer& options);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  FeedForward feed_forward_;
  LayerNorm norm_;
  Dropout dropout_;
};

}  // namespace ds::transformer
