#include "models/wav2vec2/feature_encoder.h"

#include <cmath>
#include <functional>

#include "engine/ops/epilogue.h"
#include "engine/ops/group_norm.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/rearrange.h"

namespace ds::wav2vec2 {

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
  }
}

int32_t FeatureEncoder::output_frames(int32_t input_frames) const {
  int32_t frames = input_frames;
  for (const Layer& layer : layers_) frames = layer.shape.output_frames(frames);
  return frames;
}

Var FeatureEncoder::Layer::operator()(Context& ctx, const Var& x) const {
  Var y = conv1d(ctx, x, weight->var(), bias != nullptr ? bias->var() : Var(), shape);
  if (norm_weight != nullptr) {
    y = norm == Wav2Vec2::ConvNorm::layer
            ? layer_norm(ctx, y, norm_weight->var(), norm_bias->var())
            : group_norm(ctx, y, norm_weight->var(), norm_bias->var(), shape.out_channels, Overwrite::allowed);
  }
  return gelu(ctx, y, Overwrite::allowed);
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

Var FeatureEncoder::all_layers(Context& ctx, Var x) const {
  for (const Layer& layer : layers_) x = ctx.recomputable(x, std::cref(layer));
  return x;
}

// The first layer's output is a hundred times the size of the samples. With no backward pass to keep it for, a few
// utterances at a time go through all the layers, so this memory does not grow with the batch.
Var FeatureEncoder::operator()(Context& ctx, const Var& samples) const {
  constexpr int32_t kSamplesAtOnce = 1 << 18;
  const Layout& layout = *samples.layout();
  if (layout.total() <= kSamplesAtOnce || is_trained(ctx, samples)) return all_layers(ctx, samples);

  std::vector<Var> parts;
  std::vector<int32_t> frames;
  for (int32_t first = 0; first < layout.count();) {
    int32_t end = first + 1;
    while (end < layout.count() && layout.offset(end + 1) - layout.offset(first) <= kSamplesAtOnce) ++end;
    const LayoutPtr some = make_layout({layout.lengths().begin() + first, layout.lengths().begin() + end});
    const Tensor rows = samples.value().slice(layout.offset(first) * samples.cols(), {some->total(), samples.cols()});
    parts.push_back(all_layers(ctx, Var(rows, some)));
    for (; first < end; ++first) frames.push_back(output_frames(layout.length(first)));
  }
  return concat_rows(ctx, parts, make_layout(std::move(frames)));
}

}  // namespace ds::wav2vec2
