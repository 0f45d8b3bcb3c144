#include "models/transformer/encoder.h"

#include "engine/ops/positions.h"

namespace ds::transformer {

Encoder::Encoder(const Scope& scope, const Transformer& options, int32_t inputs)
    : input_(scope / "input_linear", inputs, options.dim_model, Bias::yes),
      input_norm_(scope / "layer_norm_input", options.dim_model) {
  for (int i = 0; i < options.num_layers; ++i) {
    const Scope layer = scope / "layers" / i;
    layers_.push_back({{layer / "self_attn", options}, {layer / "pos_ffn", options}});
  }
}

Var Encoder::operator()(Context& ctx, const Var& frames) const {
  Var x = add_positions(ctx, input_(ctx, frames, {.norm = input_norm_}), 1, 0, Storage::both);
  for (const Layer& layer : layers_) {
    x = ctx.recomputable(
        x, [&layer](Context& c, const Var& input) { return layer.feed_forward(c, layer.self(c, input)); });
  }
  return x;
}

}  // namespace ds::transformer
