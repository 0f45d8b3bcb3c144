#include "models/wav2vec2/feature_encoder.h"

#include <algorithm>
#include <cmath>

#include "engine/ops/epilogue.h"
#include "engine/ops/group_norm.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/resize_sequences.h"

namespace ds::wav2vec2 {
namespace {

constexpr int64_t kLongestPaddedStride = 1 << 14;

// The lengths of the pieces of `total` rows that begin at these rows, or at the end if they would begin past it.
LayoutPtr cut_at(std::vector<int32_t> starts, int32_t total) {
  for (size_t i = 0; i < starts.size(); ++i)
    starts[i] = (i + 1 < starts.size() ? std::min(starts[i + 1], total) : total) - std::min(starts[i], total);
  return make_layout(std::move(starts));
}

}  // namespace

FeatureEncoder::FeatureEncoder(const Scope& scope, const Wav2Vec2& options, int32_t inputs) {
  for (int i = 0; i < std::ssize(options.conv_dim); ++i) {
    const Scope conv = scope / "conv_layers" / i / "conv", norm = scope / "conv_layers" / i / "layer_norm";
    const int32_t channels = options.conv_dim[i];
    const Conv1dShape shape{inputs, channels, options.conv_kernel[i], options.conv_stride[i]};
    const Init kaiming{.spread = std::sqrt(2 / static_cast<float>(shape.window_size())), .normal = true};
    Layer layer{shape, options.conv_norm, &conv.weight("weight", {channels, inputs, shape.kernel}, kaiming)};
    if (options.conv_bias) layer.bias = &conv.weight("bias", {channels}, Init::uniform_for(shape.window_size()));
    if (i == 0 || options.conv_norm == Wav2Vec2::ConvNorm::layer) {
      layer.norm_weight = &norm.weight("weight", {channels}, Init::constant(1));
      layer.norm_bias = &norm.weight("bias", {channels}, Init::constant(0));
    }
    layers_.push_back(layer);
    inputs = channels;
    stride_ = int64_t{stride_} * shape.stride <= kLongestPaddedStride ? stride_ * shape.stride : 0;
  }
}

int32_t FeatureEncoder::output_frames(int32_t input_frames) const {
  int32_t frames = input_frames;
  for (const Layer& layer : layers_) frames = layer.shape.output_frames(frames);
  return frames;
}

LayoutPtr FeatureEncoder::output_layout(const Layout& samples) const {
  std::vector<int32_t> frames;
  frames.reserve(samples.count());
  for (const int32_t length : samples.lengths()) frames.push_back(output_frames(length));
  return make_layout(std::move(frames));
}

Var FeatureEncoder::Layer::operator()(Context& ctx, const Var& x, const LayoutPtr& spans, Storage storage) const {
  const Var shift = bias != nullptr ? bias->var() : Var();
  if (norm_weight == nullptr)
    return conv1d(ctx, x, weight->var(), shift, shape, {.activation = Activation::gelu, .storage = storage});
  if (norm == Wav2Vec2::ConvNorm::layer) {
    const Epilogue normalize{.norm = {norm_weight->var(), norm_bias->var()}, .storage = storage};
    return gelu(ctx, conv1d(ctx, x, weight->var(), shift, shape, normalize), Overwrite::allowed);
  }
  return conv1d_group_norm(ctx, x, weight->var(), shift, shape,
                           {norm_weight->var(), norm_bias->var(), shape.out_channels, Activation::gelu, spans},
                           storage);
}

bool FeatureEncoder::is_trained(const Context& ctx, const Var& samples) const {
  std::vector<Var> inputs = {samples};
  for (const Layer& layer : layers_) {
    for (const Parameter* parameter : {layer.weight, layer.bias, layer.norm_weight, layer.norm_bias}) {
      if (parameter != nullptr) inputs.push_back(parameter->var());
    }
  }
  return ctx.tracks(inputs);
}

Var FeatureEncoder::all_layers(Context& ctx, Var x, const LayoutPtr& spans) const {
  for (const Layer& layer : layers_) {
    const Storage storage = &layer == &layers_.back() ? Storage::narrow : Storage::factor;
    x = ctx.recomputable(
        x, [&layer, spans, storage](Context& c, const Var& input) { return layer(c, input, spans, storage); });
  }
  return x;
}

// No layer pads, so utterances that start at multiples of the whole stride can be convolved as one sequence, which a
// GPU does with no copies. The few frames that straddle two utterances are read by no others, and dropped at the end.
Var FeatureEncoder::as_one_sequence(Context& ctx, const Var& samples) const {
  const Layout& layout = *samples.layout();
  std::vector<int32_t> rounded(layout.lengths().begin(), layout.lengths().end());
  for (int32_t& length : rounded) length += (stride_ - length % stride_) % stride_;
  const LayoutPtr slots = make_layout(std::move(rounded));

  const Conv1dShape& first = layers_.front().shape;
  std::vector<int32_t> span_starts, frame_starts;  // to GroupNorm, each gap is a span of its own
  for (int32_t s = 0; s < layout.count(); ++s) {
    span_starts.push_back(slots->offset(s) / first.stride);
    span_starts.push_back(span_starts.back() + first.output_frames(layout.length(s)));
    frame_starts.push_back(slots->offset(s) / stride_);
  }
  Var x = resize_sequences(ctx, samples, slots);
  x = reshape(ctx, x, x.shape(), make_layout({slots->total()}));
  x = all_layers(ctx, x, cut_at(std::move(span_starts), first.output_frames(slots->total())));
  x = reshape(ctx, x, x.shape(), cut_at(std::move(frame_starts), output_frames(slots->total())));
  return resize_sequences(ctx, x, output_layout(layout));
}

Var FeatureEncoder::all_at_once(Context& ctx, const Var& samples) const {
  const Stream& stream = ctx.stream();
  const bool joins =
      stream.device().is_cuda() && stream.has_fast_kernels() && stride_ > 0 && samples.layout()->count() > 1;
  return joins ? as_one_sequence(ctx, samples) : all_layers(ctx, samples, nullptr);
}

// The first layer's output is a hundred times the size of the samples. With no backward pass to keep it for, a few
// utterances at a time go through all the layers, so this memory does not grow with the batch. A GPU needs about two
// minutes of audio for the last layers' products to fill it.
Var FeatureEncoder::operator()(Context& ctx, const Var& samples) const {
  const int32_t at_once = ctx.stream().device().is_cuda() ? 1 << 21 : 1 << 18;
  const Layout& layout = *samples.layout();
  if (layout.total() <= at_once || is_trained(ctx, samples)) return all_at_once(ctx, samples);

  std::vector<Var> parts;
  for (int32_t first = 0, end = 0; first < layout.count(); first = end) {
    end = first + 1;
    while (end < layout.count() && layout.offset(end + 1) - layout.offset(first) <= at_once) ++end;
    const LayoutPtr some = make_layout({layout.lengths().begin() + first, layout.lengths().begin() + end});
    const Tensor rows = samples.value().slice(layout.offset(first) * samples.cols(), {some->total(), samples.cols()});
    parts.push_back(all_at_once(ctx, Var(rows, some)));
  }
  return concat_rows(ctx, parts, output_layout(layout));
}

}  // namespace ds::wav2vec2
