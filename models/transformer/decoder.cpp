#include "models/transformer/decoder.h"

#include <cmath>

#include "engine/ops/linear.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/positions.h"
#include "engine/ops/rearrange.h"

namespace ds::transformer {

// The cache starts with a row for each frame, which one hypothesis seldom outgrows. Room for a whole beam at its length
// limit would be many times what a search uses.
class Decoder::Stepper final : public StepDecoder {
 public:
  Stepper(Context& ctx, const Decoder& decoder, const Var& encoded)
      : ctx_(ctx),
        decoder_(decoder),
        steps_(ctx, decoder.cache_shape_, encoded.rows(), encoded.layout(),
               static_cast<int32_t>(decoder.embedding_.table().rows()),
               [this](const DecoderStep& step) { return decode(step); }) {
    for (const Layer& layer : decoder.layers_) sources_.push_back(layer.source.project(ctx, encoded));
  }

  Var step(std::span<const Extension> rows) override {
    const auto [parents, symbols] = parents_and_symbols(rows);
    return steps_(parents, symbols);
  }

 private:
  Var decode(const DecoderStep& step) const {
    // For the position codes each row is a sequence.
    const LayoutPtr alone = make_layout(std::vector<int32_t>(step.symbols.rows(), 1));
    Var x = add_positions_from(ctx_, take_listed_rows(ctx_, decoder_.embedding_.table(), step.symbols, alone),
                               decoder_.embedding_scale_, step.position, Storage::both);
    for (int32_t i = 0; i < std::ssize(sources_); ++i) {
      const Layer& layer = decoder_.layers_[i];
      x = layer.self.step(ctx_, x, step.cache, i);
      x = layer.feed_forward(ctx_, layer.source.step_over(ctx_, x, sources_[i], step.source));
    }
    return log_softmax(ctx_, decoder_.logits(ctx_, x));
  }

  Context& ctx_;
  const Decoder& decoder_;
  std::vector<KeysAndValues> sources_;  // the encoder's frames, as each layer sees them
  DecoderSteps steps_;
};

Decoder::Decoder(const Scope& scope, const Transformer& options, int32_t classes)
    : embedding_(scope.per_label() / "trg_embedding", classes, options.dim_model),
      embedding_scale_(options.emb_trg_sharing ? 1 / std::sqrt(static_cast<float>(options.dim_model)) : 1),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)),
      cache_shape_{options.num_layers, options.num_heads * options.dim_key, options.num_heads * options.dim_value} {
  for (int i = 0; i < options.num_layers; ++i) {
    const Scope layer = scope / "layers" / i;
    layers_.push_back({{layer / "self_attn", options},
                       {layer / "encoder_attn", options, AttentionBlock::Form::memory},
                       {layer / "pos_ffn", options}});
  }
  if (!options.emb_trg_sharing)
    output_.emplace(scope.per_label() / "output_linear", options.dim_model, classes, Bias::no);
}

Var Decoder::operator()(Context& ctx, const Targets& inputs, const Var& encoded) const {
  Var x = dropout_(
      ctx, add_positions(ctx, embedding_(ctx, inputs.labels, inputs.layout), embedding_scale_, 0, Storage::both));
  for (const Layer& layer : layers_) {
    x = layer.self(ctx, x, AttentionBlock::Sees::past);
    x = layer.feed_forward(ctx, layer.source.across(ctx, x, encoded));
  }
  return logits(ctx, x);
}

std::unique_ptr<StepDecoder> Decoder::start(Context& ctx, const Var& encoded) const {
  return std::make_unique<Stepper>(ctx, *this, encoded);
}

Var Decoder::logits(Context& ctx, const Var& x) const {
  return output_ ? (*output_)(ctx, x) : linear(ctx, x, embedding_.table());
}

}  // namespace ds::transformer
