#include "models/whisper/decoder.h"

#include "data/text/labels.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/linear.h"
#include "engine/ops/rearrange.h"

namespace ds::whisper {
namespace {

constexpr int64_t kUsualTokens = 64;  // of a window, for which the cache starts with room

Init small_normal() { return {.spread = 0.02F, .normal = true}; }

// Whisper's own tokens never change, so their table can stay in its file.
Scope scope_of_tokens(const Scope& scope, const NetworkEnds& ends) {
  return (ends.labels->spec().units == data::Units::bytes ? scope : scope.per_label()) / "embed_tokens";
}

auto attending_to_past(Context& ctx) {
  return [&ctx](const MultiHeadAttention& attention, const Var& x, const Epilogue& then) {
    return attention(ctx, x, then, MultiHeadAttention::Sees::past);
  };
}

}  // namespace

Decoder::Steps::Steps(Context& ctx, const Decoder& decoder, const Sources& sources)
    : steps_(ctx, {static_cast<int32_t>(sources.size()), sources[0].keys.cols(), sources[0].values.cols()},
             kUsualTokens * sources[0].keys.layout()->count(), sources[0].keys.layout(),
             static_cast<int32_t>(decoder.tokens_.shape()[0]),
             [&ctx, &decoder, &sources](const DecoderStep& step) { return decoder.step(ctx, step, sources); }) {}

Var Decoder::Layer::operator()(Context& ctx, const Var& input, const Attend& to_past, const Attend& to_source) const {
  Var stream = input;
  Var x =
      to_past(self.attention, self.norm(ctx, stream, Storage::factor), leading_to(source.norm, stream, self.dropout));
  x = to_source(source.attention, x, leading_to(last.norm, stream, source.dropout));
  return last.feed_forward(ctx, std::move(x), {.dropout = last.dropout, .residual = stream});
}

Decoder::Decoder(const Scope& scope, const Whisper& options, const NetworkEnds& ends)
    : tokens_(scope_of_tokens(scope, ends).tied_weight("weight", {ends.classes, options.d_model}, small_normal())),
      positions_((scope / "embed_positions")
                     .weight("weight", {options.max_target_positions, options.d_model}, small_normal())),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {
  for (int i = 0; i < options.decoder_layers; ++i) {
    const Scope layer = scope / "layers" / i;
    layers_.push_back({{layer, "self_attn", options, options.decoder_attention_heads, AttentionSpec::Form::self},
                       {layer, "encoder_attn", options, options.decoder_attention_heads, AttentionSpec::Form::memory},
                       {layer, options, options.decoder_ffn_dim}});
  }
  norm_.emplace(scope / "layer_norm", options.d_model);
}

Var Decoder::embedded(Context& ctx, const Targets& inputs) const {
  std::vector<int32_t> places;
  for (const int32_t length : inputs.layout->lengths()) {
    for (int32_t t = 0; t < length; ++t) places.push_back(t);
  }
  const Var tokens = take_rows(ctx, tokens_.var(), inputs.labels, inputs.layout);
  return dropout_(ctx, add(ctx, tokens, take_rows(ctx, positions_.var(), places)));
}

Var Decoder::operator()(Context& ctx, const Targets& inputs, const Var& encoded) const {
  const auto to_source = [&](const MultiHeadAttention& attention, const Var& x, const Epilogue& then) {
    return attention.across(ctx, x, encoded, then);
  };
  Var x = embedded(ctx, inputs);
  for (const Layer& layer : layers_) x = layer(ctx, x, attending_to_past(ctx), to_source);
  return logits(ctx, (*norm_)(ctx, x, Storage::factor));
}

Var Decoder::logits(Context& ctx, const Var& x) const { return linear(ctx, x, tokens_.var()); }

Sources Decoder::project(Context& ctx, const Var& encoded) const {
  Sources sources;
  for (const Layer& layer : layers_) sources.push_back(layer.source.attention.project(ctx, encoded));
  return sources;
}

void Decoder::visit_queries(Context& ctx, const Targets& inputs, const Sources& sources, int32_t layers,
                            const std::function<void(int32_t, const Var&)>& visit) const {
  Var x = embedded(ctx, inputs);
  for (int32_t i = 0; i < layers; ++i) {
    x = layers_[i](ctx, x, attending_to_past(ctx),
                   [&](const MultiHeadAttention& attention, const Var& y, const Epilogue& then) {
                     visit(i, attention.queries(ctx, y));
                     return attention.over(ctx, y, sources[i], then);
                   });
  }
}

Var Decoder::step(Context& ctx, const DecoderStep& step, const Sources& sources) const {
  const LayoutPtr alone = make_layout(std::vector<int32_t>(step.symbols.rows(), 1));
  Var x = add_bias(ctx, take_listed_rows(ctx, tokens_.var(), step.symbols, alone),
                   take_listed_rows(ctx, positions_.var(), step.position, nullptr));
  for (int32_t i = 0; i < std::ssize(layers_); ++i) {
    const auto to_past = [&](const MultiHeadAttention& attention, const Var& y, const Epilogue& then) {
      return attention.step(ctx, y, step.cache, i, then);
    };
    const auto to_source = [&](const MultiHeadAttention& attention, const Var& y, const Epilogue& then) {
      return attention.step_over(ctx, y, sources[i], step.source, then);
    };
    x = layers_[i](ctx, x, to_past, to_source);
  }
  return (*norm_)(ctx, x, Storage::factor);
}

}  // namespace ds::whisper
