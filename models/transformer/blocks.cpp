#include "models/transformer/blocks.h"

#include "engine/ops/attention.h"

namespace ds::transformer {

AttentionBlock::AttentionBlock(const Scope& scope, const Transformer& options)
    : heads_(options.num_heads),
      key_(scope / "key_linear", options.dim_model, heads_ * options.dim_key, Bias::yes),
      value_(scope / "value_linear", options.dim_model, heads_ * options.dim_value, Bias::yes),
      query_(scope / "query_linear", options.dim_model, heads_ * options.dim_key, Bias::yes),
      output_(scope / "output_linear", heads_ * options.dim_value, options.dim_model, Bias::yes),
      norm_(scope / "layer_norm", options.dim_model),
      weight_dropout_(scope / "attention.dropout", static_cast<float>(options.dropout)),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {}

KeysAndValues AttentionBlock::project(Context& ctx, const Var& memory) const {
  return {key_(ctx, memory), value_(ctx, memory)};
}

Var AttentionBlock::operator()(Context& ctx, const Var& x, const KeysAndValues& memory, Sees sees) const {
  const AttentionOptions options{.heads = heads_,
                                 .causal = sees == Sees::past,
                                 .dropout = weight_dropout_.rate(),
                                 .layer_name = weight_dropout_.name()};
  return merge(ctx, x, attention(ctx, query_(ctx, x), memory.keys, memory.values, options));
}

Var AttentionBlock::over_rows(Context& ctx, const Var& x, const KeysAndValues& cache, const Layout& lists,
                              std::span<const int32_t> rows) const {
  return merge(ctx, x,
               attention_over_rows(ctx, query_(ctx, x), cache.keys.value(), cache.values.value(), lists, rows, heads_));
}

Var AttentionBlock::merge(Context& ctx, const Var& x, const Var& attended) const {
  return norm_(ctx, output_(ctx, attended, {.dropout = dropout_}), x);
}

FeedForwardBlock::FeedForwardBlock(const Scope& scope, const Transformer& options)
    : widen_(scope / "conv_1", options.dim_model, options.dim_inner, Bias::yes, Linear::Stored::conv1d),
      narrow_(scope / "conv_2", options.dim_inner, options.dim_model, Bias::yes, Linear::Stored::conv1d),
      norm_(scope / "layer_norm", options.dim_model),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {}

Var FeedForwardBlock::operator()(Context& ctx, const Var& x) const {
  const Var hidden = widen_(ctx, x, {.activation = Activation::relu});
  return norm_(ctx, narrow_(ctx, hidden, {.dropout = dropout_}), x);
}

}  // namespace ds::transformer
