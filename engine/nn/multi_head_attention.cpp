#include "engine/nn/multi_head_attention.h"

#include <utility>

#include "engine/ops/rearrange.h"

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
    const auto declare_query = [&] {
      query_.emplace(scope.adaptable() / spec.names.query, spec.width, keys, spec.bias);
    };
    if (spec.form != Form::memory) declare_query();
    key_.emplace(scope.adaptable() / spec.names.key, spec.width, keys, spec.key_bias);
    value_.emplace(scope.adaptable() / spec.names.value, spec.width, values, spec.bias);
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
  output_.emplace(scope.adaptable() / spec.names.output, values, spec.width, spec.bias);
}

AttentionOptions MultiHeadAttention::options(Sees sees) const {
  return {.heads = heads_,
          .causal = sees == Sees::past,
          .dropout = weight_dropout_.rate(),
          .layer_name = weight_dropout_.name()};
}

KeysAndValues MultiHeadAttention::project(Context& ctx, const Var& memory) const {
  // Every step of a search reads them whole, so on a CPU too they are worth halving.
  const Epilogue then{.storage = ctx.training() ? Storage::narrow : Storage::factor};
  return {key_.value()(ctx, memory, then), value_.value()(ctx, memory, then)};
}

std::vector<Var> MultiHeadAttention::project_all(Context& ctx, const Var& x) const {
  if (packed_) return {narrow_projection(ctx, *packed_, x)};
  if (joined_.usable()) return {joined_(ctx, x, Storage::narrow)};
  return {narrow_projection(ctx, *query_, x), narrow_projection(ctx, key_.value(), x),
          narrow_projection(ctx, value_.value(), x)};
}

Var MultiHeadAttention::operator()(Context& ctx, const Var& x, const Epilogue& then, Sees sees) const {
  const auto heads = [&](const std::vector<Var>& qkv) {
    return qkv.size() == 1 ? self_attention(ctx, qkv[0], options(sees))
                           : attention(ctx, qkv[0], qkv[1], qkv[2], options(sees));
  };
  return (*output_)(ctx, heads(project_all(ctx, x)), then);
}

DistanceTerms MultiHeadAttention::distance_terms(Context& ctx, const Var& codes) const {
  const Distances& distances = distances_.value();
  const auto project_codes = [&] { return narrow_projection(ctx, distances.key, codes); };
  return {codes.rows() <= kMostKeptDistances ? distances.key.weight().derived(codes.rows(), project_codes)
                                             : project_codes(),
          distances.content_bias.var(), distances.distance_bias.var()};
}

Var MultiHeadAttention::with_distances(Context& ctx, const Var& x, const Var& codes, const Epilogue& then) const {
  const std::vector<Var> qkv = project_all(ctx, x);
  return (*output_)(ctx, relative_attention(ctx, qkv, distance_terms(ctx, codes), options()), then);
}

// A chunk's window is the same sequence whether the rest came with it or before, so a stream gives the same bits.
Var MultiHeadAttention::in_chunks(Context& ctx, const Var& x, const Var& codes, Chunking chunking, Past* past,
                                  const Epilogue& then) const {
  std::vector<Var> qkv = project_all(ctx, x);
  for (size_t i = 0; past != nullptr && i < qkv.size(); ++i)
    qkv[i] = past->at(i).followed_by(ctx, qkv[i], chunking.past_frames());
  const ChunkWindows windows(ctx, *qkv[0].layout(), chunking, static_cast<int32_t>(qkv[0].rows() - x.rows()));
  for (Var& part : qkv) part = take_rows(ctx, part, windows.rows, windows.layout, part.storage());
  AttentionOptions of_windows = options();
  of_windows.sequence_keys = windows.keys;
  const Var heads = relative_attention(ctx, qkv, distance_terms(ctx, codes), of_windows);
  return (*output_)(ctx, take_rows(ctx, heads, windows.chunk_rows, x.layout(), heads.storage()), then);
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
  Var heads;
  // A CPU would gain nothing by one product, and would pack the weights a second time.
  if (joined_.usable() && ctx.stream().device().is_cuda()) {
    const Tensor qkv = joined_(ctx, x, Storage::narrow).value();
    const auto third = [&, width = qkv.cols() / 3](int64_t part) { return ColumnRange(qkv, part * width, width); };
    heads = cache.attend(ctx, layer, third(0), third(1), third(2), heads_);
  } else {
    const auto by = [&](const Linear& part) { return part(ctx, x, {.storage = Storage::narrow}).value(); };
    heads = cache.attend(ctx, layer, by(query_.value()), by(key_.value()), by(value_.value()), heads_);
  }
  return (*output_)(ctx, Var(heads.value(), x.layout()), then);
}

Var MultiHeadAttention::step_over(Context& ctx, const Var& x, const KeysAndValues& memory, const SourceFrames& frames,
                                  const Epilogue& then) const {
  if (frames.rows) return over(ctx, Var(x.value(), frames.rows).with_narrow_copy(x.narrow_copy()), memory, then);
  const Tensor queries = query_.value()(ctx, x, {.storage = Storage::narrow}).value();
  const Var heads = attention_over_rows(ctx, queries, memory.keys.value(), memory.values.value(), frames.seen, heads_);
  return (*output_)(ctx, Var(heads.value(), x.layout()), then);
}

}  // namespace ds
