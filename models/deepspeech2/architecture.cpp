#include "models/deepspeech2/architecture.h"

#include "models/deepspeech2/network.h"

namespace ds {
namespace {

std::vector<ConvShape> conv_shapes(const DeepSpeech2& o, int32_t bins) {
  const auto at = [&](const std::vector<int>& values, const char* option, size_t layer) {
    if (values.size() != o.conv_channels.size()) {
      fail<UsageError>("--conv-channels gives {} convolutions, but --{} gives {}", o.conv_channels.size(), option,
                       values.size());
    }
    return values[layer];
  };
  const auto axis = [](int kernel, int stride) { return ConvAxis{kernel, stride, (kernel - 1) / 2}; };
  if (o.conv_channels.empty()) fail<UsageError>("--conv-channels must give at least one convolution");

  std::vector<ConvShape> shapes;
  int32_t channels = 1;
  for (size_t i = 0; i < o.conv_channels.size(); ++i) {
    const ConvShape shape{
        .in_channels = channels,
        .out_channels = o.conv_channels[i],
        .in_bins = bins,
        .freq = axis(at(o.conv_freq_kernels, "conv-freq-kernels", i), at(o.conv_freq_strides, "conv-freq-strides", i)),
        .time = axis(at(o.conv_time_kernels, "conv-time-kernels", i), at(o.conv_time_strides, "conv-time-strides", i))};
    if (shape.out_bins() == 0) {
      fail<UsageError>("convolution {} leaves nothing of its {} frequency bins; lower --conv-freq-strides", i + 1,
                       bins);
    }
    shapes.push_back(shape);
    channels = shape.out_channels;
    bins = shape.out_bins();
  }
  return shapes;
}

}  // namespace

void DeepSpeech2::describe(OptionList& list) {
  list.add_choice("rnn-type", cell, {"gru", "lstm", "rnn"}, "Recurrent cell; rnn is the plain tanh one");
  list.add("hidden-size", hidden_size, "Width of each recurrent layer").within(1, 16384);
  list.add("hidden-layers", hidden_layers, "Number of recurrent layers").within(1, 100);
  list.add("bidirectional", bidirectional, "Add a backward direction to each layer; without, a lookahead follows them");
  list.add("lookahead-context", lookahead_context, "Output frames that the lookahead sees")
      .within(1, 1000)
      .only_with("--no-bidirectional", [this] { return !bidirectional; });
  list.add("dropout", dropout, "Dropout rate after each recurrent layer's BatchNorm").within(0, 0.99);
  list.add("conv-channels", conv_channels, "Output channels of each convolution").within(1, 4096);
  list.add("conv-freq-kernels", conv_freq_kernels, "Kernel size in frequency of each convolution").within(1, 255);
  list.add("conv-time-kernels", conv_time_kernels, "Kernel size in time of each convolution").within(1, 255);
  list.add("conv-freq-strides", conv_freq_strides, "Stride in frequency of each convolution").within(1, 16);
  list.add("conv-time-strides", conv_time_strides, "Stride in time of each convolution").within(1, 16);
}

Settings DeepSpeech2::fine_tuning_defaults() const { return {{"lr", "1e-4"}, {"epochs", "10"}}; }

std::unique_ptr<Network> DeepSpeech2::build(const Scope& scope, const NetworkEnds& ends) const {
  return std::make_unique<DeepSpeech2Network>(scope, *this, conv_shapes(*this, ends.feature_width), ends);
}

}  // namespace ds
