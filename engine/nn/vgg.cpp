#include "engine/nn/vgg.h"

#include "common/error.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/epilogue.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/transpose.h"

namespace ds {
namespace {

constexpr ConvAxis kAxis = {.kernel = 3, .stride = 1, .padding = 1};

// The same kernels with their two axes exchanged. They keep the parameter's cache, which nothing else uses.
Var exchange_axes(Context& ctx, const Var& weight) {
  const Var filters = reshape(ctx, weight, {weight.shape()[0] * weight.shape()[1], kAxis.kernel * kAxis.kernel});
  const Var exchanged = reshape(ctx, transpose_rows(ctx, filters, kAxis.kernel, kAxis.kernel), weight.shape());
  return Var(exchanged.value(), nullptr, exchanged.gradient(), weight.cache());
}

}  // namespace

Vgg::Vgg(const Scope& scope, int32_t bins, const VggOptions& options)
    : edge_(options.edge), time_first_(options.time_first) {
  if (output_frames(bins) < 1) fail("the VGG front end leaves nothing of features with {} values in a frame", bins);
  int32_t inputs = 1;
  for (size_t i = 0; i < convolutions_.size(); ++i) {
    const int32_t outputs = options.channels[i / 2];
    const Scope layer = scope / options.names[i];
    const Init init = Init::uniform_for(int64_t{inputs} * kAxis.kernel * kAxis.kernel);
    convolutions_[i] = {.shape = {inputs, outputs, i < 2 ? bins : pooled_size(bins, edge_), kAxis, kAxis},
                        .weight = &layer.weight("weight", {outputs, inputs, kAxis.kernel, kAxis.kernel}, init),
                        .bias = &layer.weight("bias", {outputs}, init)};
    inputs = outputs;
  }
}

int32_t Vgg::width() const {
  const ConvShape& last = convolutions_.back().shape;
  return last.out_channels * pooled_size(last.in_bins, edge_);
}

int32_t Vgg::output_frames(int32_t input_frames) const { return pooled_size(pooled_size(input_frames, edge_), edge_); }

// Pooling before the ReLU gives the same values, and the full-size tensor need not be kept.
Var Vgg::operator()(Context& ctx, const Var& x, Storage storage) const {
  Var y = x;
  for (size_t i = 0; i < convolutions_.size(); ++i) {
    const Convolution& c = convolutions_[i];
    const bool pools = i % 2 == 1;
    y = conv2d(ctx, y, time_first_ ? exchange_axes(ctx, c.weight->var()) : c.weight->var(), c.bias->var(), c.shape,
               Storage::narrow, pools ? Activation::none : Activation::relu);
    if (pools) y = relu(ctx, max_pool(ctx, y, c.shape.in_bins, edge_));
  }
  const int32_t channels = convolutions_.back().shape.out_channels;
  return transpose_rows(ctx, y, width() / channels, channels, storage);
}

}  // namespace ds
