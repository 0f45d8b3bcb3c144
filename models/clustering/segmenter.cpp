#include "models/clustering/segmenter.h"

#include "engine/ops/frame_pool.h"
#include "engine/ops/group_norm.h"
#include "engine/ops/powerset.h"
#include "kernels/powerset/powerset.h"

namespace ds {

Segmenter::InstanceNorm::InstanceNorm(const Scope& scope, int32_t channels)
    : weight(scope.weight("weight", {channels}, Init::constant(1))),
      bias(scope.weight("bias", {channels}, Init::constant(0))) {}

GroupNormRule Segmenter::InstanceNorm::then(Activation activation) const {
  return {weight.var(), bias.var(), static_cast<int32_t>(weight.shape()[0]), activation};
}

Segmenter::Segmenter(const Scope& scope, const SegmenterOptions& options, int32_t inputs)
    : sample_norm_(scope.frozen() / "sincnet" / "wav_norm1d", inputs) {
  for (int i = 0; i < std::ssize(options.pools); ++i) {
    const Conv1dShape shape = i == 0 ? Conv1dShape{inputs, options.filters, options.taps, options.stride}
                                     : Conv1dShape{stages_.back().shape.out_channels, options.channels, options.kernel};
    const Scope convolution = (i == 0 ? scope.frozen() : scope) / "sincnet" / "conv1d" / i;
    stages_.push_back({shape, options.pools[i],
                       convolution.weight("weight", {shape.out_channels, shape.in_channels, shape.kernel},
                                          Init::uniform_for(shape.window_size())),
                       InstanceNorm(scope / "sincnet" / "norm1d" / i, shape.out_channels)});
  }
  for (int layer = 0; layer < options.layers; ++layer) {
    const int32_t width = layer == 0 ? options.channels : 2 * options.hidden_size;
    lstms_.emplace_back(
        scope / "lstm",
        kernels::RnnShape{kernels::RnnCell::lstm, width, options.hidden_size, 2, kernels::RnnOutput::side_by_side},
        layer, Storage::narrow);
  }
  linears_.emplace_back(scope / "linear" / 0, 2 * options.hidden_size, options.linear_size, Bias::yes);
  linears_.emplace_back(scope / "linear" / 1, options.linear_size, options.linear_size, Bias::yes);
  classifier_.emplace(scope / "classifier", options.linear_size, kernels::kSpeakerSets, Bias::yes);
}

data::FrameSpacing Segmenter::spacing() const {
  data::FrameSpacing spacing;
  for (const Stage& stage : stages_) {
    spacing.span += (stage.shape.kernel - 1 + (stage.pool - 1) * stage.shape.stride) * spacing.stride;
    spacing.stride *= stage.shape.stride * stage.pool;
  }
  return spacing;
}

Var Segmenter::encode(Context& ctx, const Var& samples) const {
  Var x = group_norm(ctx, samples, sample_norm_.then(Activation::none));
  for (const Stage& stage : stages_) {
    x = conv1d(ctx, x, stage.weight.var(), {}, stage.shape, {.storage = Storage::narrow});
    x = frame_max(ctx, x, stage.pool, &stage == &stages_.front() ? PoolOf::magnitudes : PoolOf::values);
    x = group_norm(ctx, x, stage.norm.then(Activation::leaky_relu), Overwrite::allowed);
  }
  for (const Rnn& lstm : lstms_) x = ctx.recomputable(x, [&lstm](Context& c, const Var& v) { return lstm(c, v); });
  x = linears_[0](ctx, x, {.activation = Activation::leaky_relu, .storage = Storage::narrow});
  return linears_[1](ctx, x, {.activation = Activation::leaky_relu, .storage = Storage::both});
}

Var Segmenter::speaker_logits(Context& ctx, const Var& encoded) const {
  return speaker_logits_of_sets(ctx, (*classifier_)(ctx, encoded));
}

}  // namespace ds
