#include "models/conformer/block.h"

#include <algorithm>
#include <numeric>

#include "engine/ops/epilogue.h"
#include "engine/ops/gating.h"
#include "engine/ops/positions.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/resize_sequences.h"
#include "engine/ops/slice_rows.h"

namespace ds::conformer {
namespace {

Bias bias_if(bool wanted) { return wanted ? Bias::yes : Bias::no; }

Shape filter_shape(const DepthwiseShape& shape) {
  Shape filters = {shape.channels, 1, shape.time.kernel};
  if (shape.freq.kernel > 1) filters.push_back(shape.freq.kernel);
  return filters;
}

Linear pointwise(const Scope& scope, const Options& options, int64_t outputs) {
  return {scope, options.hidden_size, outputs, bias_if(options.convolution_bias), Linear::Stored::conv1d};
}

}  // namespace

DepthwiseConv::DepthwiseConv(const Scope& scope, const DepthwiseShape& shape, Bias bias)
    : shape_(shape),
      weight_(scope.weight("weight", filter_shape(shape), Init::uniform_for(shape.taps()))),
      bias_(bias == Bias::yes ? &scope.weight("bias", {shape.channels}, Init::uniform_for(shape.taps())) : nullptr) {}

Var DepthwiseConv::operator()(Context& ctx, const Var& x) const {
  return depthwise_conv(ctx, x, weight_.var(), bias_ != nullptr ? bias_->var() : Var(), shape_);
}

HalfStep::HalfStep(const Scope& scope, const Scope& norm, const Options& options)
    : norm_(norm, options.hidden_size),
      feed_forward_(scope, {.width = options.hidden_size,
                            .hidden = options.intermediate_size,
                            .activation = Activation::silu,
                            .hidden_dropout =
                                Dropout(scope / "activation_dropout", static_cast<float>(options.activation_dropout)),
                            .bias = bias_if(options.attention_bias)}),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {}

Var HalfStep::operator()(Context& ctx, Var normalized, Epilogue then) const {
  then.dropout = dropout_;
  then.scale = 0.5F;
  return feed_forward_(ctx, std::move(normalized), then);
}

RelativeAttention::RelativeAttention(const Scope& scope, const Scope& norm, const Options& options)
    : chunking_(options.chunking),
      norm_(norm, options.hidden_size),
      attention_(scope,
                 {.form = AttentionSpec::Form::relative,
                  .width = options.hidden_size,
                  .heads = options.num_attention_heads,
                  .bias = bias_if(options.attention_bias),
                  .names = {.output = "o_proj"}},
                 Dropout(scope / "attention_dropout", static_cast<float>(options.attention_dropout))),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {}

Var RelativeAttention::operator()(Context& ctx, const Var& normalized, const Var& distance_codes, BlockMemory* memory,
                                  Epilogue then) const {
  then.dropout = dropout_;
  if (!chunking_.given()) return attention_.with_distances(ctx, normalized, distance_codes, then);
  return attention_.in_chunks(ctx, normalized, distance_codes, chunking_,
                              memory != nullptr ? &memory->attention : nullptr, then);
}

Convolution::Convolution(const Scope& scope, const Scope& norm, const Options& options)
    : reach_(options.chunking.given() ? options.conv_kernel_size - 1 : options.conv_kernel_size / 2),
      is_causal_(options.chunking.given()),
      norm_(norm, options.hidden_size),
      widen_(pointwise(scope / "pointwise_conv1", options, int64_t{2} * options.hidden_size)),
      depthwise_(scope / "depthwise_conv",
                 {.channels = options.hidden_size, .time = {options.conv_kernel_size, 1, reach_}},
                 bias_if(options.convolution_bias)),
      batch_norm_(scope / "norm", options.hidden_size),
      output_(pointwise(scope / "pointwise_conv2", options, options.hidden_size)),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {}

// A causal filter is padded by its whole reach, and what it gives past the end is dropped.
Var Convolution::filter(Context& ctx, const Var& x, BlockMemory* memory) const {
  if (!is_causal_) return depthwise_(ctx, x);
  if (memory == nullptr) return resize_sequences(ctx, depthwise_(ctx, x), x.layout());
  const Var seen = memory->convolution.followed_by(ctx, x, reach_);
  return Var(slice_rows(ctx, depthwise_(ctx, seen), seen.rows() - x.rows(), x.rows()).value(), x.layout());
}

Var Convolution::operator()(Context& ctx, const Var& normalized, BlockMemory* memory, Epilogue then) const {
  const Var gated = glu(ctx, widen_(ctx, normalized, {.storage = Storage::narrow}));
  then.dropout = dropout_;
  return output_(ctx, batch_norm_(ctx, filter(ctx, gated, memory), Storage::narrow, Activation::silu), then);
}

Block::Block(const Scope& scope, const Options& options, Storage output)
    : first_half_step_(scope / "feed_forward1", scope / "norm_feed_forward1", options),
      attention_(scope / "self_attn", scope / "norm_self_att", options),
      convolution_(scope / "conv", scope / "norm_conv", options),
      second_half_step_(scope / "feed_forward2", scope / "norm_feed_forward2", options),
      norm_(scope / "norm_out", options.hidden_size),
      output_(output) {}

// The kernel that adds a branch to the stream also normalises the sum for the next branch.
Var Block::operator()(Context& ctx, const Var& input, const Var& distance_codes, BlockMemory* memory) const {
  Var stream = input;
  const auto leading_to = [&](const LayerNorm& next) {
    return Epilogue{.residual = stream, .norm = next.with_input_kept_in(stream), .storage = Storage::factor};
  };
  Var x = first_half_step_(ctx, first_half_step_.norm()(ctx, stream, Storage::factor), leading_to(attention_.norm()));
  x = attention_(ctx, x, distance_codes, memory, leading_to(convolution_.norm()));
  x = convolution_(ctx, x, memory, leading_to(second_half_step_.norm()));
  return second_half_step_(ctx, std::move(x), {.residual = stream, .norm = norm_, .storage = output_});
}

// A code is that of the query's position less the key's, so they fall from row to row.
Var distance_codes(Context& ctx, int32_t longest, int64_t width) {
  const int32_t reach = std::max(longest - 1, 0), count = 2 * reach + 1;
  const Var zeros(Tensor::zeros(ctx.stream(), {count, width}), make_layout({count}));
  std::vector<int32_t> falling(count);
  std::iota(falling.rbegin(), falling.rend(), 0);
  return take_rows(ctx, add_positions(ctx, zeros, 1, -reach), falling, nullptr, Storage::narrow);
}

}  // namespace ds::conformer
