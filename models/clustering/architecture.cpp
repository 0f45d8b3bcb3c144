#include "models/clustering/architecture.h"

#include "engine/infer/options/diarize_options.h"
#include "models/clustering/network.h"

namespace ds {

void Clustering::describe(OptionList& list) {
  list.add("sinc-filters", segmenter.filters, "The segmenter's band-pass filters").within(1, 1024);
  list.add("sinc-taps", segmenter.taps, "Their length in samples").within(1, 1024);
  list.add("sinc-stride", segmenter.stride, "Their stride").within(1, 16);
  list.add("sinc-channels", segmenter.channels, "Channels of the convolutions that follow").within(1, 1024);
  list.add("sinc-kernel", segmenter.kernel, "Their length in frames").within(1, 9);
  list.add("sinc-pools", segmenter.pools, "Frames pooled after the filters and after each convolution").within(1, 4);
  list.add("hidden-size", segmenter.hidden_size, "Width of each direction of the segmenter's LSTMs").within(1, 4096);
  list.add("num-lstm-layers", segmenter.layers, "Bidirectional LSTM layers").within(1, 100);
  list.add("linear-size", segmenter.linear_size, "Width of the two linear layers after them").within(1, 4096);
  list.add("embedder-channels", embedder.channels, "Channels of the embedder's 2-D convolutions").within(1, 1024);
  list.add("embedder-width", embedder.width, "Width of its first 1-D layer and its bottlenecks").within(2, 4096);
  list.add("embedder-growth", embedder.growth, "Channels that each dense layer adds").within(1, 1024);
  list.add("embedder-blocks", embedder.blocks, "Dense layers in each block").within(1, 100);
  list.add("embedding-size", embedder.outputs, "Values that describe a voice").within(1, 4096);
}

// Chunks are shuffled in full: most are of one length, so sorting would leave them in the order of the manifests.
Settings Clustering::defaults() const {
  return {{"features", "waveform"}, {"normalize", "none"},  {"optimizer", "adam"},
          {"max-norm", "1"},        {"sortaGrad", "false"}, {"bucket-batches", "1000000"}};
}

Settings Clustering::fine_tuning_defaults() const {
  return {{"lr", "3e-4"},           {"epochs", "12"},      {"lr-schedule", "anneal"},
          {"learning-anneal", "1"}, {"warmup-steps", "0"}, {"batch-size", "4"}};
}

Settings Clustering::decoding(const Settings& stored, const Settings& given) const {
  return settings_of(overlay<ClusterOptions>(stored, given));
}

std::string Clustering::why_no_labels() const {
  return "a model of --arch clustering tells speakers apart, and cannot transcribe";
}

std::unique_ptr<Network> Clustering::build(const Scope& scope, const NetworkEnds& ends) const {
  if (segmenter.pools.size() < 2 || segmenter.pools.size() > 4)
    fail<UsageError>("--sinc-pools needs two to four sizes, not {}", segmenter.pools.size());
  return std::make_unique<SegmenterAndEmbedder>(scope, *this, ends.feature_width);
}

}  // namespace ds
