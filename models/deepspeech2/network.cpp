#include "models/deepspeech2/network.h"

#include "engine/ops/ctc_loss.h"
#include "engine/ops/hardtanh.h"
#include "engine/ops/transpose.h"

namespace ds {
namespace {

Var clipped_relu(Context& ctx, const Var& x) { return hardtanh(ctx, x, 0, 20); }

std::optional<Lookahead> make_lookahead(const Scope& scope, const DeepSpeech2& options) {
  if (options.bidirectional) return std::nullopt;
  return Lookahead(scope, options.hidden_size, options.lookahead_context);
}

}  // namespace

DeepSpeech2Network::Bridge::Bridge(const Scope& scope, const DeepSpeech2& options)
    : norm(scope, options.hidden_size), drop(scope / "dropout", static_cast<float>(options.dropout)) {}

// The indices are those of a torch.nn.Sequential of convolution, BatchNorm and Hardtanh in turn.
auto DeepSpeech2Network::make_convs(const Scope& scope, const std::vector<ConvShape>& shapes)
    -> std::vector<ConvBlock> {
  std::vector<ConvBlock> blocks;
  int index = 0;
  for (const ConvShape& shape : shapes) {
    blocks.push_back({Conv2d(scope / index, shape), BatchNorm(scope / (index + 1), shape.out_channels)});
    index += 3;
  }
  return blocks;
}

auto DeepSpeech2Network::make_rnns(const Scope& scope, const DeepSpeech2& options, int32_t inputs)
    -> std::vector<RnnBlock> {
  std::vector<RnnBlock> blocks;
  for (int layer = 0; layer < options.hidden_layers; ++layer) {
    std::optional<Bridge> bridge;
    if (layer > 0) bridge.emplace(scope / layer / "batch_norm.module", options);
    const kernels::RnnShape shape{.cell = options.cell,
                                  .inputs = layer == 0 ? inputs : options.hidden_size,
                                  .hidden = options.hidden_size,
                                  .directions = options.bidirectional ? 2 : 1};
    blocks.push_back({std::move(bridge), Rnn(scope / layer / "rnn", shape)});
  }
  return blocks;
}

DeepSpeech2Network::DeepSpeech2Network(const Scope& scope, const DeepSpeech2& options,
                                       const std::vector<ConvShape>& convs, const NetworkEnds& ends)
    : CtcNetwork(ends),
      convs_(make_convs(scope / "conv.seq_module", convs)),
      rnns_(make_rnns(scope / "rnns", options, convs.back().out_bins() * convs.back().out_channels)),
      lookahead_(make_lookahead(scope / "lookahead.0.conv", options)),
      output_bridge_(scope / "fc.0.module.0", options),
      output_(scope.per_label() / "fc.0.module.1", options.hidden_size, ends.classes, Bias::no),
      lookahead_context_(options.lookahead_context) {}

int32_t DeepSpeech2Network::output_frames(int32_t input_frames) const {
  int32_t frames = input_frames;
  for (const ConvBlock& block : convs_) frames = block.conv.shape().time.output_size(frames);
  return frames;
}

std::string DeepSpeech2Network::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  return why_unfit_for_ctc(output_frames(input_frames), target, "lower --conv-time-strides");
}

Var DeepSpeech2Network::ConvBlock::operator()(Context& ctx, const Var& x) const {
  return clipped_relu(ctx, norm(ctx, conv(ctx, x, Storage::narrow), Storage::narrow));
}

// Convolutions keep channels last, but the first recurrent layer's weights expect them first.
Var DeepSpeech2Network::channels_first(Context& ctx, const Var& x) const {
  const ConvShape& last = convs_.back().conv.shape();
  return transpose_rows(ctx, x, last.out_bins(), last.out_channels, Storage::both);
}

Var DeepSpeech2Network::look_ahead(Context& ctx, const Var& x) const {
  return lookahead_ ? clipped_relu(ctx, (*lookahead_)(ctx, x)) : x;
}

Var DeepSpeech2Network::encode(Context& ctx, const Var& features) const {
  Var x = features;
  for (const ConvBlock& block : convs_) x = block(ctx, x);
  x = channels_first(ctx, x);
  for (const RnnBlock& block : rnns_) x = block.rnn(ctx, block.input(ctx, x));
  return look_ahead(ctx, x);
}

NetworkOutput DeepSpeech2Network::forward(Context& ctx, const Var& features, const Targets* targets) const {
  const Var x = encode(ctx, features);
  return output_of(ctx, x, classify(ctx, x), targets);
}

}  // namespace ds
