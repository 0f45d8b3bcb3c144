#include "models/transformer/blocks.h"

namespace ds::transformer {

AttentionBlock::AttentionBlock(const Scope& scope, const Transformer& options, Form form)
    : attention_(scope,
                 {.form = form,
                  .width = options.dim_model,
                  .heads = options.num_heads,
                  .key_width = options.dim_key,
                  .value_width = options.dim_value,
                  .names = {"query_linear", "key_linear", "value_linear", "output_linear"}},
                 Dropout(scope / "attention.dropout", static_cast<float>(options.dropout))),
      norm_(scope / "layer_norm", options.dim_model),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {}

Var AttentionBlock::operator()(Context& ctx, const Var& x, Sees sees) const {
  return attention_(ctx, x, add_and_norm(dropout_, x, norm_), sees);
}

Var AttentionBlock::across(Context& ctx, const Var& x, const Var& memory) const {
  return attention_.across(ctx, x, memory, add_and_norm(dropout_, x, norm_));
}

Var AttentionBlock::operator()(Context& ctx, const Var& x, const KeysAndValues& memory) const {
  return attention_.over(ctx, x, memory, add_and_norm(dropout_, x, norm_));
}

Var AttentionBlock::step(Context& ctx, const Var& x, const KvCache& cache, int32_t layer) const {
  return attention_.step(ctx, x, cache, layer, add_and_norm({}, x, norm_));
}

Var AttentionBlock::step_over(Context& ctx, const Var& x, const KeysAndValues& memory,
                              const SourceFrames& frames) const {
  return attention_.step_over(ctx, x, memory, frames, add_and_norm({}, x, norm_));
}

FeedForwardBlock::FeedForwardBlock(const Scope& scope, const Transformer& options)
    : feed_forward_(scope, {.width = options.dim_model,
                            .hidden = options.dim_inner,
                            .stored = Linear::Stored::conv1d,
                            .widen_name = "conv_1",
                            .narrow_name = "conv_2"}),
      norm_(scope / "layer_norm", options.dim_model),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {}

Var FeedForwardBlock::operator()(Context& ctx, const Var& x) const {
  return feed_forward_(ctx, x, add_and_norm(dropout_, x, norm_));
}

}  // namespace ds::transformer
