#include "models/eend/architecture.h"

#include "engine/infer/options/diarize_options.h"
#include "kernels/bce_pit/bce_pit.h"
#include "models/eend/network.h"

namespace ds {
namespace {

// EEND_PyTorch's first values, where they are not the layers' own.
Init peer_init(const std::string& name, const Shape& /*shape*/, Init init) {
  if (name == "encoder.weight" || name == "decoder.weight") return {.spread = 0.1F};
  if (name == "encoder.bias" || name == "decoder.bias" || name.ends_with("out_proj.bias")) return Init::constant(0);
  // PyTorch builds a stack by copying one layer.
  constexpr std::string_view kStack = "transformer_encoder.layers.";
  if (name.starts_with(kStack)) init.draw = name.substr(name.find('.', kStack.size()));
  return init;
}

}  // namespace

void Eend::describe(OptionList& list) {
  list.add_choice("model-type", encoder, {"transformer", "blstm"},
                  "The encoder: self-attention or bidirectional LSTMs");
  list.add("num-speakers", speakers, "The most speakers that the model tells apart")
      .within(1, kernels::kMostPitSpeakers);
  list.add("hidden-size", hidden_size, "Width of the encoder; of each direction, for blstm").within(1, 16384);
  list.add("label-delay", label_delay, "Output frames by which the answer may lag behind the audio").within(0, 1000);

  const auto attends = [this] { return encoder == EendEncoder::transformer; };
  const std::string transformer = "--model-type transformer";
  list.add("transformer-encoder-n-heads", heads, "Attention heads").within(1, 1024).only_with(transformer, attends);
  list.add("transformer-encoder-n-layers", layers, "Self-attention layers")
      .within(1, 100)
      .only_with(transformer, attends);
  list.add("transformer-encoder-dropout", dropout, "Dropout rate in those layers")
      .within(0, 0.99)
      .only_with(transformer, attends);
  list.add("dim-feedforward", feed_forward_size, "Inner width of their feed-forward blocks")
      .within(1, 65536)
      .only_with(transformer, attends);

  list.add("num-lstm-layers", lstm_layers, "Bidirectional LSTM layers")
      .within(1, 100)
      .only_with("--model-type blstm", [this] { return encoder == EendEncoder::blstm; });
  list.add("lstm-dropout", lstm_dropout, "Dropout rate between those layers")
      .within(0, 0.99)
      .only_with("--model-type blstm and several layers",
                 [this] { return encoder == EendEncoder::blstm && lstm_layers > 1; });

  const auto has_attractors = [this] { return use_attractor; };
  list.add("use-attractor", use_attractor, "EEND-EDA: also count the speakers, up to --num-speakers");
  list.add("attractor-shuffle", shuffle, "Find the attractors from frames in shuffled order")
      .only_with("--use-attractor", has_attractors);
  list.add("attractor-loss-ratio", attractor_loss_ratio, "Weight of the loss for counting speakers")
      .at_least(0)
      .only_with("--use-attractor", has_attractors);
}

// EEND_PyTorch's recipe. It asks for clipping, but clips too late to have any effect. Chunks are shuffled
// in full: most are of one length, so sorting would leave them in the order of the manifests.
Settings Eend::defaults() const {
  return {{"features", "eend"},      {"sample-rate", "8000"}, {"context-size", "7"},
          {"subsampling", "10"},     {"optimizer", "adam"},   {"beta2", "0.98"},
          {"eps", "1e-9"},           {"max-norm", "0"},       {"lr-schedule", "noam"},
          {"warmup-steps", "25000"}, {"noam-delay", "1"},     {"batch-size", "64"},
          {"epochs", "100"},         {"sortaGrad", "false"},  {"bucket-batches", "1000000"}};
}

// The rate of EEND's own adaptation to real conversations.
Settings Eend::fine_tuning_defaults() const {
  return {{"lr", "1e-5"},           {"epochs", "20"},      {"lr-schedule", "anneal"},
          {"learning-anneal", "1"}, {"warmup-steps", "0"}, {"batch-size", "16"}};
}

Settings Eend::decoding(const Settings& stored, const Settings& given) const {
  return settings_of(overlay<ChunkOptions>(stored, given));
}

std::string Eend::why_no_labels() const { return "a model of --arch eend tells speakers apart, and cannot transcribe"; }

std::unique_ptr<Network> Eend::build(const Scope& scope, const NetworkEnds& ends) const {
  if (encoder == EendEncoder::transformer && hidden_size % heads != 0)
    fail<UsageError>("--hidden-size {} is not a multiple of --transformer-encoder-n-heads {}", hidden_size, heads);
  return std::make_unique<EendNetwork>(scope.with_init(peer_init), *this, ends.feature_width);
}

}  // namespace ds
