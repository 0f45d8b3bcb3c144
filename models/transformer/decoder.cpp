#include "models/transformer/decoder.h"

#include <cmath>

#include "engine/ops/linear.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/positions.h"

namespace ds::transformer {
namespace {

// A matrix that gains rows at its end, and doubles its memory when that is full.
class GrowingMatrix {
 public:
  // Returns all rows so far.
  Var append(Context& ctx, const Var& more) {
    const int64_t width = more.cols(), rows = rows_ + more.rows();
    if (rows_ == 0 || rows > memory_.rows()) {
      const Tensor larger = ctx.empty({2 * rows, width});
      if (rows_ > 0) larger.slice(0, {rows_, width}).copy_from(ctx.stream(), memory_.slice(0, {rows_, width}));
      memory_ = larger;
    }
    memory_.slice(rows_ * width, more.shape()).copy_from(ctx.stream(), more.value());
    rows_ = rows;
    return Var(memory_.slice(0, {rows, width}));
  }

 private:
  Tensor memory_;
  int64_t rows_ = 0;
};

}  // namespace

// Each step appends its rows' keys and values to a cache, where they stay. A hypothesis is the list of its rows there,
// so a beam that is reordered moves nothing on the device.
class Decoder::Stepper final : public StepDecoder {
 public:
  Stepper(Context& ctx, const Decoder& decoder, const Var& encoded)
      : ctx_(ctx), decoder_(decoder), utterance_count_(encoded.layout()->count()) {
    for (const Layer& layer : decoder.layers_) caches_.push_back({.source = layer.source.project(ctx, encoded)});
  }

  std::vector<float> step(std::span<const Extension> rows) override {
    const int32_t position = steps_;
    extend(rows);
    std::vector<int32_t> symbols, rows_of_utterance(utterance_count_);
    symbols.reserve(rows.size());
    for (const Extension& row : rows) symbols.push_back(row.symbol);
    for (const int32_t utterance : utterances_) ++rows_of_utterance[utterance];
    const Layout pasts(std::vector(rows.size(), steps_));

    // For the position codes each row is a sequence, but an utterance's rows attend to its frames together.
    const Var embedded = decoder_.embed(ctx_, symbols, make_layout(std::vector<int32_t>(rows.size(), 1)), position);
    Var x(embedded.value(), make_layout(std::move(rows_of_utterance)));
    for (size_t i = 0; i < caches_.size(); ++i) {
      const Layer& layer = decoder_.layers_[i];
      Cache& cache = caches_[i];
      const KeysAndValues newest = layer.self.project(ctx_, x);
      const KeysAndValues all{cache.keys.append(ctx_, newest.keys), cache.values.append(ctx_, newest.values)};
      x = layer.self.over_rows(ctx_, x, all, pasts, past_rows_);
      x = layer.feed_forward(ctx_, layer.source(ctx_, x, cache.source));
    }
    return log_softmax(ctx_, decoder_.logits(ctx_, x)).value().to_host(ctx_.stream());
  }

 private:
  struct Cache {
    KeysAndValues source;
    GrowingMatrix keys, values;
  };

  void extend(std::span<const Extension> rows) {
    std::vector<int32_t> utterances, past_rows;
    for (const Extension& row : rows) {
      utterances.push_back(steps_ == 0 ? row.parent : utterances_[row.parent]);
      const auto past = past_rows_.begin() + int64_t{row.parent} * steps_;
      past_rows.insert(past_rows.end(), past, past + steps_);
      past_rows.push_back(cached_rows_++);
    }
    utterances_ = std::move(utterances);
    past_rows_ = std::move(past_rows);
    ++steps_;
  }

  Context& ctx_;
  const Decoder& decoder_;
  int32_t utterance_count_;
  std::vector<Cache> caches_;  // one for each layer
  int32_t steps_ = 0, cached_rows_ = 0;
  std::vector<int32_t> utterances_;  // [live rows]
  std::vector<int32_t> past_rows_;   // [live rows, steps]
};

Decoder::Decoder(const Scope& scope, const Transformer& options, int32_t classes)
    : embedding_(scope.per_label() / "trg_embedding", classes, options.dim_model),
      embedding_scale_(options.emb_trg_sharing ? 1 / std::sqrt(static_cast<float>(options.dim_model)) : 1),
      dropout_(scope / "dropout", static_cast<float>(options.dropout)) {
  for (int i = 0; i < options.num_layers; ++i) {
    const Scope layer = scope / "layers" / i;
    layers_.push_back(
        {{layer / "self_attn", options}, {layer / "encoder_attn", options}, {layer / "pos_ffn", options}});
  }
  if (!options.emb_trg_sharing)
    output_.emplace(scope.per_label() / "output_linear", options.dim_model, classes, Bias::no);
}

Var Decoder::operator()(Context& ctx, const Targets& inputs, const Var& encoded) const {
  Var x = embed(ctx, inputs.labels, inputs.layout, 0);
  for (const Layer& layer : layers_) {
    x = layer.self(ctx, x, layer.self.project(ctx, x), AttentionBlock::Sees::past);
    x = layer.feed_forward(ctx, layer.source(ctx, x, layer.source.project(ctx, encoded)));
  }
  return logits(ctx, x);
}

std::unique_ptr<StepDecoder> Decoder::start(Context& ctx, const Var& encoded) const {
  return std::make_unique<Stepper>(ctx, *this, encoded);
}

Var Decoder::embed(Context& ctx, std::span<const int32_t> symbols, LayoutPtr layout, int32_t first_position) const {
  return dropout_(ctx,
                  add_positions(ctx, embedding_(ctx, symbols, std::move(layout)), embedding_scale_, first_position));
}

Var Decoder::logits(Context& ctx, const Var& x) const {
  return output_ ? (*output_)(ctx, x) : linear(ctx, x, embedding_.table());
}

}  // namespace ds::transformer
