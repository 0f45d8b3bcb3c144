#include "models/hybrid/decoder.h"

#include <algorithm>

#include "engine/ops/elementwise.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/slice_rows.h"

namespace ds::hybrid {
namespace {

// A batch's symbols in the order of a loop: the first of each utterance, then the second of those that have one...
struct StepOrder {
  explicit StepOrder(const Layout& layout) : places(layout.total()) {
    for (int32_t step = 0; step < layout.longest(); ++step) {
      for (int32_t u = 0; u < layout.count(); ++u) {
        if (step >= layout.length(u)) continue;
        places[layout.offset(u) + step] = static_cast<int32_t>(rows.size());
        rows.push_back(layout.offset(u) + step);
      }
    }
  }

  std::vector<int32_t> rows;    // the layout's row at each place
  std::vector<int32_t> places;  // and the reverse
};

// Those of the rows now running whose utterance has this step.
std::vector<int32_t> rows_with_step(const Layout& running, const Layout& symbols, int32_t step) {
  std::vector<int32_t> rows;
  for (int32_t u = 0; u < symbols.count(); ++u) {
    if (step < symbols.length(u)) rows.push_back(running.offset(u));
  }
  return rows;
}

}  // namespace

class AttentionDecoder::Stepper final : public StepDecoder {
 public:
  Stepper(Context& ctx, const AttentionDecoder& decoder, const Var& encoded)
      : ctx_(ctx), decoder_(decoder), first_(decoder.first_layer(ctx, encoded)) {
    for (size_t i = 1; i < decoder.layers_.size(); ++i) {
      const RnnDirection w = decoder.layers_[i].weights();
      upper_.emplace_back(ctx, w.weight_ih, w.weight_hh, add(ctx, w.bias_ih, w.bias_hh), first_.rows());
    }
  }

  Var step(std::span<const Extension> rows) override {
    const auto [parents, symbols] = parents_and_symbols(rows);
    first_.select(ctx_, parents);
    auto [x, context] = first_(
        ctx_, first_.gates_of(ctx_, take_rows(ctx_, decoder_.embedding_.table(), symbols, nullptr, Storage::narrow)));
    for (LstmSteps& layer : upper_) {
      layer.select(ctx_, parents, first_.rows());
      x = layer(ctx_, x);
    }
    return log_softmax(ctx_, decoder_.output(ctx_, x, context));
  }

 private:
  Context& ctx_;
  const AttentionDecoder& decoder_;
  FirstLayerSteps first_;
  std::vector<LstmSteps> upper_;
};

RnnDirection AttentionDecoder::Layer::weights() const {
  return {parameters.weight_ih->var(), parameters.weight_hh->var(), parameters.bias_ih->var(),
          parameters.bias_hh->var()};
}

// The architecture's rule gives all first values.
auto AttentionDecoder::make_layers(const Scope& scope, const Hybrid& options) -> std::vector<Layer> {
  const int64_t gates = 4 * options.dunits;
  std::vector<Layer> layers;
  for (int i = 0; i < options.dlayers; ++i) {
    const Scope cell = scope / i;
    layers.push_back({{&cell.weight("weight_ih", {gates, options.dunits + (i == 0 ? options.eprojs : 0)}, {}),
                       &cell.weight("weight_hh", {gates, options.dunits}, {}), &cell.weight("bias_ih", {gates}, {}),
                       &cell.weight("bias_hh", {gates}, {})},
                      Dropout(cell / "dropout", static_cast<float>(options.dropout_rate_decoder))});
  }
  return layers;
}

AttentionDecoder::AttentionDecoder(const Scope& scope, const Hybrid& options, int32_t classes)
    : context_residual_(options.context_residual),
      attention_(scope / "att.0", options),
      embedding_(scope.per_label() / "dec.embed", classes, options.dunits),
      embedding_dropout_(scope / "dec.embed.dropout", static_cast<float>(options.dropout_rate_decoder)),
      attention_dropout_(scope / "att.0.dropout", static_cast<float>(options.dropout_rate_decoder)),
      layers_(make_layers(scope / "dec.decoder", options)),
      output_(scope.per_label() / "dec.output", options.dunits + (context_residual_ ? options.eprojs : 0), classes,
              Bias::yes) {}

FirstLayerSteps AttentionDecoder::first_layer(Context& ctx, const Var& encoded) const {
  return {ctx, layers_[0].weights(), attention_, attention_dropout_, encoded};
}

FirstLayerSteps::Output AttentionDecoder::run_first_layer(Context& ctx, const Var& encoded, const Var& embedded) const {
  const Layout& symbols = *embedded.layout();
  const StepOrder order(symbols);
  FirstLayerSteps layer = first_layer(ctx, encoded);
  const Var gates = layer.gates_of(ctx, take_rows(ctx, embedded, order.rows, nullptr, Storage::narrow));
  std::vector<Var> hiddens, contexts;
  int64_t done = 0;
  // A rank with no utterances takes one step too, so that it meets the same parameters as the others.
  for (int32_t step = 0; step < std::max(symbols.longest(), 1); ++step) {
    const std::vector<int32_t> live = rows_with_step(*layer.rows(), symbols, step);
    if (std::ssize(live) < layer.rows()->total()) layer.select(ctx, live);
    const auto [hidden, context] = layer(ctx, slice_rows(ctx, gates, done, std::ssize(live)));
    hiddens.push_back(hidden);
    contexts.push_back(context);
    done += std::ssize(live);
  }
  const auto by_utterance = [&](const std::vector<Var>& steps, Storage storage) {
    return take_rows(ctx, concat_rows(ctx, steps), order.places, embedded.layout(), storage);
  };
  return {by_utterance(hiddens, storage_of_layer(0)),
          context_residual_ ? by_utterance(contexts, Storage::wide) : Var()};
}

// Only products read a layer's result, unless the context is put beside it.
Storage AttentionDecoder::storage_of_layer(size_t layer) const {
  return context_residual_ && layer + 1 == layers_.size() ? Storage::wide : Storage::narrow;
}

Var AttentionDecoder::output(Context& ctx, const Var& hidden, const Var& context) const {
  return output_(ctx, context_residual_ ? concat_columns(ctx, {hidden, context}, Storage::both) : hidden);
}

// The attention sees only the first layer, so the others need no part in the loop.
Var AttentionDecoder::logits(Context& ctx, const Var& encoded, const Targets& inputs) const {
  if (inputs.layout->count() != encoded.layout()->count())
    fail("decoder: there are {} utterances, but symbols for {}", encoded.layout()->count(), inputs.layout->count());
  const Var embedded = embedding_dropout_(ctx, embedding_(ctx, inputs.labels, inputs.layout));
  const auto [hidden, context] = run_first_layer(ctx, encoded, embedded);
  Var x = layers_[0].dropout(ctx, hidden);
  for (size_t i = 1; i < layers_.size(); ++i)
    x = layers_[i].dropout(ctx,
                           rnn(ctx, x, RnnCell::lstm, {layers_[i].weights()}, RnnOutput::summed, storage_of_layer(i)));
  return output(ctx, x, context);
}

std::unique_ptr<StepDecoder> AttentionDecoder::start(Context& ctx, const Var& encoded) const {
  return std::make_unique<Stepper>(ctx, *this, encoded);
}

}  // namespace ds::hybrid
