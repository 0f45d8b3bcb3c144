#include "models/hybrid/encoder.h"

#include <charconv>

#include "common/strings.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/rearrange.h"

namespace ds::hybrid {
namespace {

// The input's, and then each layer's.
std::vector<int32_t> strides_of(const Hybrid& options) {
  constexpr int32_t kLargest = 64;
  std::vector<int32_t> strides;
  for (const std::string_view word : split(options.subsample, '_')) {
    int32_t stride = 0;
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, stride).ptr != end || stride < 1 || stride > kLargest) {
      fail<UsageError>("--subsample needs numbers from 1 to {} joined by _, such as 1_2_2_1_1, not \"{}\"", kLargest,
                       options.subsample);
    }
    if (options.etype.subsamples()) strides.push_back(stride);
  }
  strides.resize(options.elayers + 1, 1);
  return strides;
}

VggOptions vgg_options(const Hybrid& options) {
  if (options.vgg_channels.size() != 2)
    fail<UsageError>("--vgg-channels needs two numbers, such as 64,128, but has {}", options.vgg_channels.size());
  return {.names = {"conv1_1", "conv1_2", "conv2_1", "conv2_2"},
          .channels = {options.vgg_channels[0], options.vgg_channels[1]},
          .edge = OddEdge::kept,
          .time_first = true};
}

// ESPnet rounds the two cases differently.
int32_t kept_of_input(int32_t frames, int32_t stride) { return (frames + stride - 1) / stride; }
int32_t kept_of_layer(int32_t frames, int32_t stride) { return stride == 1 ? frames : (frames + 1) / stride; }

Var subsample(Context& ctx, const Var& x, int32_t stride, int32_t (*kept)(int32_t, int32_t)) {
  if (stride == 1) return x;
  const Layout& layout = *x.layout();
  std::vector<int32_t> lengths(layout.count()), rows;
  for (int32_t u = 0; u < layout.count(); ++u) {
    lengths[u] = kept(layout.length(u), stride);
    for (int32_t t = 0; t < lengths[u]; ++t) rows.push_back(layout.offset(u) + t * stride);
  }
  return take_rows(ctx, x, rows, make_layout(std::move(lengths)), Storage::narrow);
}

}  // namespace

Encoder::Encoder(const Scope& scope, const Hybrid& options, int32_t bins) {
  const EncoderType type = options.etype;
  const std::vector<int32_t> strides = strides_of(options);
  input_stride_ = strides[0];
  if (type.vgg()) vgg_.emplace(scope / 0, bins, vgg_options(options));

  const Scope stack = scope / (type.vgg() ? 1 : 0);
  kernels::RnnShape shape{.cell = type.gru() ? RnnCell::gru : RnnCell::lstm,
                          .inputs = vgg_ ? vgg_->width() : bins,
                          .hidden = options.eunits,
                          .directions = type.bidirectional() ? 2 : 1,
                          .output = RnnOutput::side_by_side};
  for (int i = 0; i < options.elayers; ++i) {
    const std::string number = std::to_string(i);
    const bool last = i + 1 == options.elayers;
    Layer layer{.rnn = type.projected()
                           ? Rnn(stack / ((type.bidirectional() ? "birnn" : "rnn") + number), shape, 0, Storage::narrow)
                           : Rnn(stack / "nbrnn", shape, i, Storage::narrow),
                .stride = strides[i + 1],
                .projection = {},
                .dropout = {},
                .squashed = type.projected() ? !last || options.last_tanh : last};
    if (type.projected() || last)
      layer.projection.emplace(stack / (type.projected() ? "bt" + number : "l_last"), shape.output_width(),
                               options.eprojs, Bias::yes);
    if (!last) layer.dropout.emplace(stack / "dropout" / i, static_cast<float>(options.dropout_rate));
    layers_.push_back(std::move(layer));
    shape.inputs = type.projected() ? options.eprojs : shape.output_width();
  }
}

int32_t Encoder::output_frames(int32_t input_frames) const {
  int32_t frames = vgg_ ? vgg_->output_frames(input_frames) : kept_of_input(input_frames, input_stride_);
  for (const Layer& layer : layers_) frames = kept_of_layer(frames, layer.stride);
  return frames;
}

Var Encoder::operator()(Context& ctx, const Var& features) const {
  Var x = vgg_ ? (*vgg_)(ctx, features, Storage::narrow) : subsample(ctx, features, input_stride_, kept_of_input);
  x = epilogue(ctx, x, {.storage = Storage::narrow});
  for (const Layer& layer : layers_) {
    // The attention reads the last result in f32.
    const Storage storage = &layer == &layers_.back() ? Storage::both : Storage::narrow;
    x = subsample(ctx, ctx.recomputable(x, std::cref(layer.rnn)), layer.stride, kept_of_layer);
    const Epilogue then{.dropout = layer.dropout ? *layer.dropout : DropoutRule(),
                        .storage = layer.squashed ? Storage::narrow : storage};
    x = layer.projection ? (*layer.projection)(ctx, x, then) : epilogue(ctx, x, then);
    if (layer.squashed) x = tanh(ctx, x, storage);
  }
  return x;
}

}  // namespace ds::hybrid
