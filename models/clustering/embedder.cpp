#include "models/clustering/embedder.h"

#include <algorithm>

#include "engine/model/clustering_network.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/frame_pool.h"
#include "engine/ops/gating.h"
#include "engine/ops/rearrange.h"

namespace ds {
namespace {

// 3 x 3, with a stride along frequency alone.
ConvShape head_shape(int32_t inputs, int32_t outputs, int32_t bins, int32_t stride) {
  return {inputs, outputs, bins, {3, stride, 1}, {3, 1, 1}};
}

const Parameter& filter_of(const Scope& scope, const Conv1dShape& shape) {
  return scope.weight("weight", {shape.out_channels, shape.in_channels, shape.kernel},
                      Init::uniform_for(shape.window_size()));
}

}  // namespace

Embedder::Convolution::Convolution(const Scope& scope, const ConvShape& of_shape)
    : shape(of_shape),
      weight(scope.weight("weight", {shape.out_channels, shape.in_channels, shape.freq.kernel, shape.time.kernel},
                          Init::uniform_for(int64_t{shape.in_channels} * shape.freq.kernel * shape.time.kernel))),
      bias(scope.weight("bias", {shape.out_channels}, Init::constant(0))) {}

Var Embedder::Convolution::operator()(Context& ctx, const Var& x, Activation activation) const {
  return conv2d(ctx, x, weight.var(), bias.var(), shape, Storage::wide, activation);
}

Embedder::Stretches::Stretches(const Layout& sequences) {
  constexpr int32_t kFrames = 100;
  std::vector<int32_t> lengths;
  for (int32_t s = 0; s < sequences.count(); ++s) {
    for (int32_t left = sequences.length(s); left > 0; left -= kFrames) {
      stretch_of_frame.insert(stretch_of_frame.end(), std::min(left, kFrames), static_cast<int32_t>(lengths.size()));
      sequence_of_stretch.push_back(s);
      lengths.push_back(std::min(left, kFrames));
    }
  }
  layout = make_layout(std::move(lengths));
}

Embedder::DenseLayer::DenseLayer(const Scope& scope, int32_t inputs, int32_t reach, const EmbedderOptions& options)
    : norm(scope / "norm", inputs),
      bottleneck(scope / "bottleneck", inputs, options.width, Bias::yes),
      local_shape{options.width, options.growth, 2 * reach + 1, 1, 1, reach, reach},
      local(filter_of(scope / "local", local_shape)),
      squeeze(scope / "squeeze", options.width, options.width / 2, Bias::yes),
      gate(scope / "gate", options.width / 2, options.growth, Bias::yes) {}

Var Embedder::DenseLayer::operator()(Context& ctx, const Var& x, const Stretches& stretches) const {
  const Var h = bottleneck(ctx, norm(ctx, x, Storage::wide, Activation::relu), {.activation = Activation::relu});
  const Var context = add(ctx, frame_means(ctx, reshape(ctx, h, h.shape(), stretches.layout)),
                          take_rows(ctx, frame_means(ctx, h), stretches.sequence_of_stretch));
  const Var gates = gate(ctx, squeeze(ctx, context, {.activation = Activation::relu}));
  return glu(ctx, concat_columns(ctx, {conv1d(ctx, h, local.var(), {}, local_shape),
                                       take_rows(ctx, gates, stretches.stretch_of_frame)}));
}

Embedder::Embedder(const Scope& scope, const EmbedderOptions& options)
    : first_(scope / "head" / "first", head_shape(1, options.channels, ClusteringNetwork::kVoiceBands, 1)) {
  const int32_t channels = options.channels;
  int32_t bins = ClusteringNetwork::kVoiceBands;
  for (const int32_t stride : {2, 1, 2, 1}) {
    const Scope block = scope / "head" / static_cast<int>(residual_blocks_.size());
    residual_blocks_.push_back({Convolution(block / "first", head_shape(channels, channels, bins, stride)),
                                Convolution(block / "second", head_shape(channels, channels, bins / stride, 1))});
    if (stride > 1)
      residual_blocks_.back().shortcut.emplace(block / "shortcut",
                                               ConvShape{channels, channels, bins, {1, stride}, {}});
    bins /= stride;
  }
  last_.emplace(scope / "head" / "last", head_shape(channels, channels, bins, 2));

  tdnn_shape_ = {last_->shape.out_bins() * channels, options.width, 5, 2, 1, 2, 2};
  tdnn_weight_ = &filter_of(scope / "tdnn", tdnn_shape_);
  tdnn_bias_ = &(scope / "tdnn").weight("bias", {options.width}, Init::constant(0));
  int32_t width = options.width;
  for (int b = 0; b < std::ssize(options.blocks); ++b) {
    const Scope block = scope / "blocks" / b;
    std::vector<DenseLayer> layers;
    layers.reserve(options.blocks[b]);
    for (int i = 0; i < options.blocks[b]; ++i, width += options.growth)
      layers.emplace_back(block / i, width, b == 0 ? 1 : 2, options);
    const bool is_last = b + 1 == std::ssize(options.blocks);
    dense_blocks_.push_back({std::move(layers), BatchNorm(block / "norm", width),
                             Linear(block / "transit", width, width / 2, is_last ? Bias::yes : Bias::no)});
    width /= 2;
  }
  output_.emplace(scope / "output", 2 * width, options.outputs, Bias::yes);
}

Var Embedder::head(Context& ctx, const Var& filterbank) const {
  Var x = first_(ctx, filterbank, Activation::relu);
  for (const ResidualBlock& block : residual_blocks_) {
    const Var branch = block.second(ctx, block.first(ctx, x, Activation::relu), Activation::none);
    const Var sum =
        epilogue(ctx, branch, {.residual = block.shortcut ? (*block.shortcut)(ctx, x, Activation::none) : x},
                 Overwrite::allowed);
    x = epilogue(ctx, sum, {.activation = Activation::relu}, Overwrite::allowed);
  }
  return (*last_)(ctx, x, Activation::relu);
}

Var Embedder::operator()(Context& ctx, const Var& filterbank) const {
  Var x = conv1d(ctx, head(ctx, filterbank), tdnn_weight_->var(), tdnn_bias_->var(), tdnn_shape_,
                 {.activation = Activation::relu});
  const Stretches stretches(*x.layout());
  for (const DenseBlock& block : dense_blocks_) {
    for (const DenseLayer& layer : block.layers) x = concat_columns(ctx, {x, layer(ctx, x, stretches)});
    x = block.transit(ctx, block.norm(ctx, x, Storage::wide, Activation::relu),
                      {.activation = &block == &dense_blocks_.back() ? Activation::relu : Activation::none});
  }
  return (*output_)(ctx, frame_means_and_deviations(ctx, x));
}

}  // namespace ds
