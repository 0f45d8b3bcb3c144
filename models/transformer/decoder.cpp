#include "models/transformer/decoder.h"

#include <cmath>

#include "engine/ops/linear.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/positions.h"

namespace ds::transformer {

// The cache starts with a row for each frame, which one hypothesis seldom outgrows. Room for a whole beam at its length
// limit would be many times what a search uses.
class Decoder::Stepper final : public StepDecoder {
 public:
  Stepper(Context& ctx, const Decoder& decoder, const Var& encoded)
      : ctx_(ctx),
        decoder_(decoder),
        utterance_count_(encoded.layout()->count()),
        cache_(ctx, decoder.cache_shape_, encoded.rows()) {
    for (const Layer& layer : decoder.layers_) sources_.push_back(layer.source.project(ctx, encoded));
  }

  Var step(std::span<const Extension> rows) override {
    const int32_t position = cache_.steps();
    const auto [parents, symbols] = parents_and_symbols(rows);
    std::vector<int32_t> utterances, rows_of_utterance(utterance_count_);
    utterances.reserve(rows.size());
    for (const int32_t parent : parents)
      ++rows_of_utterance[utterances.emplace_back(position == 0 ? parent : utterances_[parent])];
    utterances_ = std::move(utterances);
    if (const int64_t needed = cache_.rows() + std::ssize(rows); needed > cache_.capacity())
      cache_.enlarge(ctx_, 2 * needed);
    cache_.extend(parents);

    // For the position codes each row is a sequence, but an utterance's rows attend to its frames together.
    const Var embedded = decoder_.embed(ctx_, symbols, make_layout(std::vector<int32_t>(rows.size(), 1)), position);
    Var x = Var(embedded.value(), make_layout(std::move(rows_of_utterance))).with_narrow_copy(embedded.narrow_copy());
    for (int32_t i = 0; i < std::ssize(sources_); ++i) {
      const Layer& layer = decoder_.layers_[i];
      x = layer.feed_forward(ctx_, layer.source(ctx_, layer.self.step(ctx_, x, cache_, i), sources_[i]));
    }
    return log_softmax(ctx_, decoder_.logits(ctx_, x));
  }

 private:
  Context& ctx_;
  const Decoder& decoder_;
  int32_t utterance_count_;
  KvCache cache_;
  std::vector<KeysAndValues> sources_;  // the encoder's frames, as each layer sees them
  std::vector<int32_t> utterances_;     // of the live rows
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
  Var x = embed(ctx, inputs.labels, inputs.layout, 0);
  for (const Layer& layer : layers_) {
    x = layer.self(ctx, x, AttentionBlock::Sees::past);
    x = layer.feed_forward(ctx, layer.source.across(ctx, x, encoded));
  }
  return logits(ctx, x);
}

std::unique_ptr<StepDecoder> Decoder::start(Context& ctx, const Var& encoded) const {
  return std::make_unique<Stepper>(ctx, *this, encoded);
}

Var Decoder::embed(Context& ctx, std::span<const int32_t> symbols, LayoutPtr layout, int32_t first_position) const {
  return dropout_(ctx, add_positions(ctx, embedding_(ctx, symbols, std::move(layout)), embedding_scale_, first_position,
                                     Storage::both));
}

Var Decoder::logits(Context& ctx, const Var& x) const {
  return output_ ? (*output_)(ctx, x) : linear(ctx, x, embedding_.table());
}

}  // namespace ds::transformer
