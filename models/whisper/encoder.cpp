#include "models/whisper/encoder.h"

#include <cmath>

#include "engine/ops/rearrange.h"

namespace ds::whisper {
namespace {

// All sines and then all cosines. Published models bring their own, rounded to fp16.
Init sinusoids(int64_t width) {
  const auto fill = [width](std::vector<float>& codes) {
    const int64_t half = width / 2;
    for (int64_t i = 0; i < std::ssize(codes); ++i) {
      const int64_t position = i / width;
      const double angle =
          static_cast<double>(position) *
          std::pow(1e-4, static_cast<double>(i % half) / static_cast<double>(std::max<int64_t>(half - 1, 1)));
      codes[i] = static_cast<float>(i % width < half ? std::sin(angle) : std::cos(angle));
    }
  };
  return {.adjust = fill};
}

}  // namespace

Encoder::Convolution::Convolution(const Scope& scope, const Conv1dShape& conv)
    : shape(conv),
      weight(scope.weight("weight", {conv.out_channels, conv.in_channels, conv.kernel},
                          Init::uniform_for(conv.window_size()))),
      bias(scope.weight("bias", {conv.out_channels}, Init::uniform_for(conv.window_size()))) {}

Var Encoder::Convolution::operator()(Context& ctx, const Var& x, const Epilogue& then) const {
  return conv1d(ctx, x, weight.var(), bias.var(), shape, then);
}

Var Encoder::Layer::operator()(Context& ctx, const Var& input) const {
  Var stream = input;
  Var x = self.attention(ctx, self.norm(ctx, stream, Storage::factor), leading_to(last.norm, stream, self.dropout));
  return last.feed_forward(ctx, std::move(x), {.dropout = last.dropout, .residual = stream});
}

Encoder::Encoder(const Scope& scope, const Whisper& options, int32_t bands)
    : positions_(options.max_source_positions),
      first_(scope / "conv1", {bands, options.d_model, 3, 1, 1, 1, 1}),
      second_(scope / "conv2", {options.d_model, options.d_model, 3, kStride, 1, 1, 1}),
      codes_((scope / "embed_positions")
                 .frozen()
                 .weight("weight", {positions_, options.d_model}, sinusoids(options.d_model))),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {
  for (int i = 0; i < options.encoder_layers; ++i) {
    const Scope layer = scope / "layers" / i;
    layers_.push_back({{layer, "self_attn", options, options.encoder_attention_heads, AttentionSpec::Form::self},
                       {layer, options, options.encoder_ffn_dim}});
  }
  norm_.emplace(scope / "layer_norm", options.d_model);
}

Var Encoder::operator()(Context& ctx, const Var& features, std::span<const Stretch> stretches) const {
  const Layout& utterances = *features.layout();
  std::vector<int32_t> frames, positions, lengths;
  for (const Stretch& stretch : stretches) {
    const int32_t first = utterances.offset(stretch.utterance) + stretch.first,
                  last = utterances.offset(stretch.utterance + 1) - 1;
    lengths.push_back(stretch.size() > 0 ? window_frames() : 0);
    for (int32_t t = 0; t < lengths.back(); ++t) frames.push_back(t < stretch.size() ? first + t : last);
    for (int32_t t = 0; t < lengths.back() / kStride; ++t) positions.push_back(t);
  }
  Var x = take_rows(ctx, features, frames, make_layout(std::move(lengths)));
  x = first_(ctx, x, {.activation = Activation::gelu, .storage = Storage::factor});
  x = dropout_(ctx,
               second_(ctx, x, {.activation = Activation::gelu, .residual = take_rows(ctx, codes_.var(), positions)}));
  for (const Layer& layer : layers_) x = ctx.recomputable(x, std::cref(layer));
  return (*norm_)(ctx, x, Storage::both);
}

}  // namespace ds::whisper
