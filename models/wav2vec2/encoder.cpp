#include "models/wav2vec2/encoder.h"

#include <cmath>

#include "engine/ops/epilogue.h"

namespace ds::wav2vec2 {
namespace {

// As many frames come out as go in. An even kernel sees one more frame of the past than of the future.
Conv1dShape positional_shape(const Wav2Vec2& o) {
  return {.in_channels = o.hidden_size,
          .out_channels = o.hidden_size,
          .kernel = o.position_kernel,
          .groups = o.position_groups,
          .pad_before = o.position_kernel / 2,
          .pad_after = (o.position_kernel - 1) / 2};
}

float positional_deviation(const Conv1dShape& shape) {
  return 2 / std::sqrt(static_cast<float>(shape.kernel * shape.in_channels));
}

// What a tap of the first direction measures, on average.
float positional_length(const Conv1dShape& shape) {
  return positional_deviation(shape) * std::sqrt(static_cast<float>(shape.out_channels * shape.group_inputs()));
}

}  // namespace

PositionalConvolution::PositionalConvolution(const Scope& scope, const Wav2Vec2& options)
    : shape_(positional_shape(options)),
      lengths_(scope.weight("weight_g", {1, 1, shape_.kernel}, Init::constant(positional_length(shape_)))),
      direction_(scope.weight("weight_v", {shape_.out_channels, shape_.group_inputs(), shape_.kernel},
                              {.spread = positional_deviation(shape_), .normal = true})),
      bias_(scope.weight("bias", {shape_.out_channels}, Init::constant(0))) {}

Var PositionalConvolution::operator()(Context& ctx, const Var& x) const {
  const Var weight = direction_.derived(0, [&] { return weight_norm(ctx, direction_.var(), lengths_.var()); });
  return conv1d(ctx, x, weight, bias_.var(), shape_, {.activation = Activation::gelu, .residual = x});
}

EncoderLayer::EncoderLayer(const Scope& scope, const Wav2Vec2& o)
    : norm_first_(o.norm_first),
      attention_norm_(scope / "layer_norm", o.hidden_size),
      attention_(for_linear_layers(scope / "attention"), {.width = o.hidden_size, .heads = o.heads},
                 Dropout(scope / "attention.dropout", static_cast<float>(o.attention_dropout))),
      feed_forward_norm_(scope / "final_layer_norm", o.hidden_size),
      feed_forward_(for_linear_layers(scope / "feed_forward"),
                    {.width = o.hidden_size,
                     .hidden = o.intermediate_size,
                     .activation = Activation::gelu,
                     .hidden_dropout =
                         Dropout(scope / "feed_forward.intermediate_dropout", static_cast<float>(o.activation_dropout)),
                     .widen_name = "intermediate_dense",
                     .narrow_name = "output_dense"}),
      attention_dropout_(scope / "dropout", static_cast<float>(o.hidden_dropout)),
      output_dropout_(scope / "feed_forward.output_dropout", static_cast<float>(o.hidden_dropout)),
      layer_drop_(scope, o.layerdrop) {}

Var EncoderLayer::both_blocks(Context& ctx, const Var& input) const {
  if (norm_first_) {
    Var x;
    Var normalized = attention_(ctx, attention_norm_(ctx, input, Storage::factor),
                                {.dropout = attention_dropout_,
                                 .residual = input,
                                 .norm = feed_forward_norm_.with_input_kept_in(x),
                                 .storage = Storage::factor});
    return feed_forward_(ctx, std::move(normalized), {.dropout = output_dropout_, .residual = x});
  }
  const Var x = attention_(ctx, input, add_and_norm(attention_dropout_, input, attention_norm_));
  return feed_forward_(ctx, x, add_and_norm(output_dropout_, x, feed_forward_norm_));
}

Var EncoderLayer::operator()(Context& ctx, const Var& x) const {
  return layer_drop_(ctx, x, [this](Context& c, const Var& input) { return both_blocks(c, input); });
}

Encoder::Encoder(const Scope& scope, const Wav2Vec2& options)
    : positions_(scope / "pos_conv_embed.conv", options),
      dropout_(scope / "dropout", static_cast<float>(options.hidden_dropout)) {
  if (!options.norm_first) input_norm_.emplace(scope / "layer_norm", options.hidden_size);
  for (int i = 0; i < options.layers; ++i) layers_.emplace_back(scope / "layers" / i, options);
  if (options.norm_first) output_norm_.emplace(scope / "layer_norm", options.hidden_size);
}

Var Encoder::operator()(Context& ctx, const Var& frames) const {
  Var x = positions_(ctx, frames);
  x = dropout_(ctx, input_norm_ ? (*input_norm_)(ctx, x, Storage::both) : x);
  for (const EncoderLayer& layer : layers_) x = layer(ctx, x);
  return output_norm_ ? (*output_norm_)(ctx, x, Storage::both) : x;
}

Scope for_linear_layers(const Scope& scope) {
  const auto small_normal = [](const std::string& /*name*/, const Shape& shape, const Init& /*proposed*/) {
    return shape.size() > 1 ? Init{.spread = 0.02F, .normal = true} : Init::constant(0);
  };
  return scope.with_init(small_normal);
}

}  // namespace ds::wav2vec2
