#include "models/transducer/predictor.h"

#include "engine/nn/teacher_forcing.h"
#include "engine/ops/rearrange.h"

namespace ds::transducer {

auto Predictor::make_layers(const Scope& scope, const Transducer& options) -> std::vector<Layer> {
  const kernels::RnnShape shape{.cell = RnnCell::lstm,
                                .inputs = options.decoder_hidden_size,
                                .hidden = options.decoder_hidden_size,
                                .directions = 1};
  std::vector<Layer> layers;
  layers.reserve(options.num_decoder_layers);
  for (int i = 0; i < options.num_decoder_layers; ++i)
    layers.push_back({Rnn(scope, shape, i, Storage::narrow),
                      Dropout(scope / "dropout" / i, static_cast<float>(options.decoder_dropout))});
  return layers;
}

Predictor::Predictor(const Scope& scope, const Transducer& options, const NetworkEnds& ends)
    : blank_(ends.blank),
      width_(options.decoder_hidden_size),
      joint_width_(options.joint_width()),
      embedding_(scope.per_label() / "embedding", ends.classes, width_),
      layers_(make_layers(scope / "lstm", options)),
      output_(scope.adaptable() / "decoder_projector", width_, joint_width_, Bias::yes) {}

Var Predictor::operator()(Context& ctx, const Targets& targets) const {
  const Targets inputs = wrapped(targets, {blank_}, {});
  Var x = take_rows(ctx, embedding_.table(), inputs.labels, inputs.layout, Storage::narrow);
  for (const Layer& layer : layers_) x = layer.dropout(ctx, layer.lstm(ctx, x));
  return output_(ctx, x);
}

Var Predictor::start(Context& ctx, int32_t count) const {
  const Var zeros(Tensor::zeros(ctx.stream(), {count, joint_width_ + 2 * width_ * std::ssize(layers_)}));
  return step(ctx, zeros, std::vector(count, blank_));
}

Var Predictor::step(Context& ctx, const Var& states, std::span<const int32_t> labels) const {
  std::vector<Var> parts(1);
  Var x = embedding_(ctx, labels);
  int64_t column = joint_width_;
  for (const Layer& layer : layers_) {
    parts.push_back(layer.lstm.step(ctx, x, slice_columns(ctx, states, column, width_),
                                    slice_columns(ctx, states, column + width_, width_)));
    x = slice_columns(ctx, parts.back(), 0, width_);
    column += 2 * width_;
  }
  parts[0] = output_(ctx, x);
  return concat_columns(ctx, parts);
}

Var Predictor::prediction_in(Context& ctx, const Var& states) const {
  return slice_columns(ctx, states, 0, joint_width_);
}

}  // namespace ds::transducer
