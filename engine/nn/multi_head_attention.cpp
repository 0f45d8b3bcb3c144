#include "engine/nn/multi_head_attention.h"

#include <utility>

namespace ds {
namespace {

Var narrow_projection(Context& ctx, const Linear& layer, const Var& x) {
  return layer(ctx, x, {.storage = Storage::narrow});
}

}  // namespace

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
    joined_ = spec.form == Form::memory ? JoinedLinear(scope, {&*key_, &*value_})
                                        : JoinedLinear(scope, {&*query_, &*key_, &*value_});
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
  return {narrow_projection(ctx, key_.value(), memory), narrow_projection(ctx, value_.value(), memory)};
}

std::vector<Var> MultiHeadAttention::project_all(Context& ctx, const Var& x) const {
  if (packed_) return {narrow_projection(ctx, *packed_, x)};
  if (joined_.usable()) return {joined_(ctx, x, Storage::narrow)};
  const Var queries = narrow_projection(ctx, *query_, x);
  const auto [keys, values] = project(ctx, x);
  return {queries, keys, values};
}

Var MultiHeadAttention::operator()(Context& ctx, const Var& x, const Epilogue& then, Sees sees) const {
  const auto heads = [&](const std::vector<Var>& qkv) {
    return qkv.size() == 1 ? self_attention(ctx, qkv[0], options(sees))
                           : attention(ctx, qkv[0], qkv[1], qkv[2], options(sees));
  };
  return (*output_)(ctx, heads(project_all(ctx, x)), then);
}

Var MultiHeadAttention::with_distances(Context& ctx, const Var& x, const Var& codes, const Epilogue& then) const {
  const Distances& distances = distances_.value();
  const std::vector<Var> qkv = project_all(ctx, x);
  const DistanceTerms terms{narrow_projection(ctx, distances.key, codes), distances.content_bias.var(),
                            distances.distance_bias.var()};
  return (*output_)(ctx, relative_attention(ctx, qkv, terms, options()), then);
}

Var MultiHeadAttention::across(Context& ctx, const Var& x, const Var& memory, const Epilogue& then) const {
  if (!joined_.usable()) return over(ctx, x, project(ctx, memory), then);
  const Var kv = joined_(ctx, memory, Storage::narrow);
  return (*output_)(ctx, attention(ctx, narrow_projection(ctx, query_.value(), x), kv, options()), then);
}

Var MultiHeadAttention::over(Context& ctx, const Var& x, const KeysAndValues& memory, const Epilogue& then) const {
  const Var queries = narrow_projection(ctx, query_.value(), x);
  return (*output_)(ctx, attention(ctx, queries, memory.keys, memory.values, options()), then);
}

Var MultiHeadAttention::step(Context& ctx, const Var& x, const KvCache& cache, int32_t layer,
                             const Epilogue& then) const {
  const KeysAndValues newest{(*key_)(ctx, x), (*value_)(ctx, x)};
  return (*output_)(ctx, cache.attend(ctx, layer, (*query_)(ctx, x), newest, heads_), then);
}

}  // namespace ds
