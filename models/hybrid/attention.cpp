#include "models/hybrid/attention.h"

#include <algorithm>
#include <numeric>

#include "engine/ops/elementwise.h"
#include "engine/ops/rearrange.h"

namespace ds::hybrid {
namespace {

constexpr float kSharpening = 2;

Var keys_of(Context& ctx, const Attention& attention, const Var& encoded) {
  const Var keys = attention.keys(ctx, encoded);
  return attention.type == AttentionType::dot ? tanh(ctx, keys) : keys;
}

Var even_weights(Context& ctx, const Layout& frames) {
  std::vector<float> weights;
  for (const int32_t length : frames.lengths())
    weights.insert(weights.end(), length, 1.0F / static_cast<float>(std::max(length, 1)));
  return Var(Tensor::from_host(ctx.stream(), {frames.total(), 1}, weights));
}

}  // namespace

// The architecture's rule gives all first values.
Attention::Attention(const Scope& scope, const Hybrid& options)
    : type(options.atype),
      keys(scope / "mlp_enc", options.eprojs, options.adim, Bias::yes),
      query_weight(scope.weight("mlp_dec.weight", {options.adim, options.dunits}, {})) {
  if (type == AttentionType::dot) {
    query_bias = &scope.weight("mlp_dec.bias", {options.adim}, {});
    return;
  }
  if (type == AttentionType::location) {
    mix = &scope.weight("mlp_att.weight", {options.adim, options.aconv_chans}, {});
    filters = &scope.weight("loc_conv.weight", {options.aconv_chans, 1, 1, 2 * options.aconv_filts + 1}, {});
  }
  gain = &scope.weight("gvec.weight", {1, options.adim}, {});
  scope.weight("gvec.bias", {1}, {});  // checkpoints have it, but it cancels in the softmax
}

AttentionSteps::AttentionSteps(Context& ctx, const Attention& attention, const Var& encoded)
    : attention_(attention),
      encoded_(encoded),
      keys_(keys_of(ctx, attention, encoded)),
      query_(ctx, attention.query_weight.var(), attention.query_bias != nullptr ? attention.query_bias->var() : Var()),
      queries_(ctx, encoded.layout(), std::vector<int32_t>(encoded.layout()->count(), 1)),
      utterances_(encoded.layout()->count()) {
  std::iota(utterances_.begin(), utterances_.end(), 0);
  if (attention.type == AttentionType::location) previous_ = even_weights(ctx, *encoded.layout());
}

void AttentionSteps::select(Context& ctx, std::span<const int32_t> parents) {
  std::vector<int32_t> utterances, counts(encoded_.layout()->count());
  utterances.reserve(parents.size());
  for (const int32_t parent : parents) {
    if (parent < 0 || parent >= std::ssize(utterances_))
      fail("decoder: there is no row {} among the {} of the step before", parent, utterances_.size());
    utterances.push_back(utterances_[parent]);
    ++counts[utterances.back()];
  }
  if (!std::is_sorted(utterances.begin(), utterances.end()))
    fail("decoder: rows must be in the order of their utterances");
  if (previous_.defined()) previous_ = take_rows(ctx, previous_, queries_.pairs_of(parents));
  if (utterances != utterances_) queries_ = FrameQueries(ctx, encoded_.layout(), std::move(counts));
  utterances_ = std::move(utterances);
}

Var AttentionSteps::scores(Context& ctx, const Var& vectors) const {
  if (attention_.type == AttentionType::dot) return dot_scores(ctx, queries_, keys_, tanh(ctx, vectors));
  const AttentionLocation location =
      previous_.defined() ? AttentionLocation{previous_, attention_.filters->var(), attention_.mix->var()}
                          : AttentionLocation{};
  return additive_scores(ctx, queries_, keys_, vectors, attention_.gain->var(), location);
}

Var AttentionSteps::operator()(Context& ctx, const Var& states) {
  const Var weights = frame_softmax(ctx, queries_, scores(ctx, query_(ctx, states)), kSharpening);
  if (previous_.defined()) previous_ = weights;
  return weighted_frames(ctx, queries_, encoded_, weights);
}

}  // namespace ds::hybrid
