#include "models/wav2vec2/architecture.h"

#include "models/wav2vec2/network.h"

namespace ds {

void Wav2Vec2::describe(OptionList& list) {
  list.add("conv-dim", conv_dim, "Output channels of each convolution of the feature encoder").within(1, 4096);
  list.add("conv-kernel", conv_kernel, "Kernel size of each").within(1, 1024);
  list.add("conv-stride", conv_stride, "Stride of each").within(1, 1024);
  list.add("conv-bias", conv_bias, "Give those convolutions a bias");
  list.add_choice("feat-extract-norm", conv_norm, {"group", "layer"},
                  "A GroupNorm after the first convolution, or a LayerNorm after each");
  list.add("freeze-feature-encoder", freeze_feature_encoder,
           "Do not train those convolutions; the default for a model from Hugging Face");
  list.add("hidden-size", hidden_size, "Width of the Transformer layers").within(1, 16384);
  list.add("num-hidden-layers", layers, "Number of Transformer layers").within(1, 100);
  list.add("num-attention-heads", heads, "Heads of each attention").within(1, 256);
  list.add("intermediate-size", intermediate_size, "Hidden width of each feed-forward block").within(1, 65536);
  list.add("do-stable-layer-norm", norm_first, "Normalise before each block, and not after its residual sum");
  list.add("num-conv-pos-embeddings", position_kernel, "Kernel size of the positional convolution").within(1, 1024);
  list.add("num-conv-pos-embedding-groups", position_groups, "Its groups of channels").within(1, 16384);
  list.add("feat-proj-dropout", projection_dropout, "Dropout rate of the projected features").within(0, 0.99);
  list.add("hidden-dropout", hidden_dropout, "Dropout rate of the first layer's input and each block's output")
      .within(0, 0.99);
  list.add("attention-dropout", attention_dropout, "Dropout rate of attention weights").within(0, 0.99);
  list.add("activation-dropout", activation_dropout, "Dropout rate inside each feed-forward block").within(0, 0.99);
  list.add("final-dropout", final_dropout, "Dropout rate before the output layer").within(0, 0.99);
  list.add("layerdrop", layerdrop, "Chance that an utterance skips a Transformer layer in training").within(0, 0.99);
  list.add("mask-time-prob", mask_time_prob, "Share of frames that time masks would cover if they never overlapped")
      .within(0, 1);
  const auto masks = [this] { return mask_time_prob > 0; };
  list.add("mask-time-length", mask_time_length, "Output frames under one mask")
      .within(1, 10000)
      .only_with("--mask-time-prob above 0", masks);
  list.add("mask-time-min-masks", mask_time_min_masks, "Fewest masks in an utterance")
      .within(0, 10000)
      .only_with("--mask-time-prob above 0", masks);
}

Settings Wav2Vec2::defaults() const {
  return {{"features", "waveform"},   {"optimizer", "adamw"}, {"weight-decay", "0"}, {"lr-schedule", "linear"},
          {"warmup-fraction", "0.1"}, {"max-norm", "1"},      {"batch-size", "8"},   {"sortaGrad", "false"}};
}

// Two masks at the least would hide much of a short clip.
Settings Wav2Vec2::fine_tuning_defaults() const {
  return {{"lr", "5e-5"}, {"beta2", "0.98"}, {"epochs", "3"}, {"layerdrop", "0"}, {"mask-time-min-masks", "0"}};
}

std::unique_ptr<Network> Wav2Vec2::build(const Scope& scope, const NetworkEnds& ends) const {
  constexpr int kWidestHead = 256;
  constexpr size_t kMostConvolutions = 32;
  if (conv_dim.empty() || conv_dim.size() > kMostConvolutions)
    fail<UsageError>("--conv-dim must give from 1 to {} convolutions, not {}", kMostConvolutions, conv_dim.size());
  if (conv_kernel.size() != conv_dim.size() || conv_stride.size() != conv_dim.size()) {
    fail<UsageError>("--conv-dim gives {} convolutions, but --conv-kernel gives {} and --conv-stride {}",
                     conv_dim.size(), conv_kernel.size(), conv_stride.size());
  }
  if (hidden_size % heads != 0 || hidden_size / heads > kWidestHead) {
    fail<UsageError>("--hidden-size {} must divide into --num-attention-heads {}, each no wider than {}", hidden_size,
                     heads, kWidestHead);
  }
  if (hidden_size % position_groups != 0) {
    fail<UsageError>("--hidden-size {} does not divide into --num-conv-pos-embedding-groups {}", hidden_size,
                     position_groups);
  }
  return std::make_unique<Wav2Vec2Network>(scope, *this, ends);
}

}  // namespace ds
