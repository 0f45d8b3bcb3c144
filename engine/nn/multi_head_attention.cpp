#include "engine/nn/multi_head_attention.h"

#include <utility>

namespace ds {

MultiHeadAttention::MultiHeadAttention(const Scope& scope, const AttentionSpec& spec, Dropout weight_dropout)
    : heads_(spec.heads), weight_dropout_(std::move(weight_dropout)) {
  using Form = AttentionSpec::Form;
  const int64_t keys = heads_ * spec.key_width, values = heads_ * spec.value_width;
  if (spec.form == Form::packed) {
    const Shape shape = {3 * keys, spec.width};
    const Parameter& weight = scope.linear_weight("in_proj_weight", shape, Init::glorot_for(shape));
    packed_.emplace(weight,
                    spec.bias == Bias::yes ? &scope.weight("in_proj_bias", {3 * keys}, Init::constant(0)) : nullptr);
  } else {
    const auto declare_query = [&] { query_.emplace(scope / spec.names.query, spec.width, keys, spec.bias); };
    if (spec.form != Form::memory) declare_query();
    key_.emplace(scope / spec.names.key, spec.width, keys, spec.bias);
    value_.emplace(scope / spec.names.value, spec.width, values, spec.bias);
    if (spec.form == Form::memory) declare_query();
    if (spec.form == Form::self) joined_ = JoinedLinear(scope, {&*query_, &*key_, &*value_});
  }
  if (spec.form == Form::relative) {
    const Shape of_heads = {heads_, spec.key_width};
    distances_.emplace(Distances{Linear(scope / "relative_k_proj", spec.width, keys, Bias::no),
                                 scope.weight("bias_u", of_heads, Init::constant(0)),
                                 scope.weight("bias_v", of_heads, Init::constant(0))});
  }
  output_.emplace(scope / spec.names.output, values, spec.width, spec.bias);
}

AttentionOptions MultiHeadAttention::options(Sees sees) const {
  return {.heads = heads_,
          .causal = sees == Sees::past,
          .dropout = weight_dropout_.rate(),
          .layer_name = weight_dropout_.name()};
}

KeysAndValues MultiHeadAttention::project(Context& ctx, const Var& memory) const {
  return {key_.value()(ctx, memory), value_.value()(ctx, memory)};
}

Var MultiHeadAttention::operator()(Context& ctx, const Var& x, const Epilogue& then) const {
  if (packed_ || joined_.usable()) {
    const Var heads = self_attention(ctx, packed_ ? (*packed_)(ctx, x) : joined_(ctx, x, Storage::wide), options());
    return (*output_)(ctx, heads, then);
  }
  const Var queries = (*query_)(ctx, x);
  const auto [keys, values] = project(ctx, x);
  return (*output_)(ctx, attention(ctx, queries, keys, values, options()), then);
}

Var MultiHeadAttention::with_distances(Context& ctx, const Var& x, const Var& codes, const Epilogue& then) const {
  const Distances& distances = distances_.value();
  const Var queries = (*query_)(ctx, x);
  const auto [keys, values] = project(ctx, x);
  const Var r = distances.key(ctx, codes);
  const Var q = add_bias(ctx, queries, distances.content_bias.var());
  const Var p = add_bias(ctx, queries, distances.distance_bias.var());
  return (*output_)(ctx, relative_attention(ctx, q, keys, values, p, r, options()), then);
}

Var MultiHeadAttention::over(Context& ctx, const Var& x, const KeysAndValues& memory, Sees sees,
                             const Epilogue& then) const {
  return (*output_)(ctx, attention(ctx, query_.value()(ctx, x), memory.keys, memory.values, options(sees)), then);
}

Var MultiHeadAttention::step(Context& ctx, const Var& x, const KvCache& cache, int32_t layer,
                             const Epilogue& then) const {
  const KeysAndValues newest = project(ctx, x);
  return (*output_)(ctx, cache.attend(ctx, layer, (*query_)(ctx, x), newest, heads_), then);
}

}  // namespace ds
