#include "models/conformer/architecture.h"

#include "models/conformer/network.h"

namespace ds {

void Conformer::describe(OptionList& list) {
  list.add("hidden-size", hidden_size, "Width of the blocks; an even number").within(2, 16384);
  list.add("num-hidden-layers", num_hidden_layers, "Number of blocks").within(1, 100);
  list.add("num-attention-heads", num_attention_heads, "Heads of each attention; they divide --hidden-size")
      .within(1, 256);
  list.add("intermediate-size", intermediate_size, "Hidden width of each feed-forward module").within(1, 65536);
  list.add("conv-kernel-size", conv_kernel_size, "Frames under each block's convolution; an odd number").within(1, 255);
  list.add_choice("subsampling-factor", subsampling_factor, {"4", "8"},
                  "Input frames for each output frame; 8, as in FastConformer, needs subwords");
  list.add("subsampling-conv-channels", subsampling_conv_channels, "Channels of the subsampling convolutions")
      .within(1, 4096);
  list.add("attention-bias", attention_bias, "Biases in the attention and feed-forward modules");
  list.add("convolution-bias", convolution_bias, "Biases in the convolution modules");
  list.add("scale-input", scale_input, "Multiply the first block's input by the square root of --hidden-size");
  list.add("dropout", dropout, "Dropout rate of the first block's input and of each module's output").within(0, 0.99);
  list.add("activation-dropout", activation_dropout, "Dropout rate inside the feed-forward modules").within(0, 0.99);
  list.add("attention-dropout", attention_dropout, "Dropout rate of attention weights").within(0, 0.99);
  list.add("layerdrop", layerdrop, "Chance that an utterance skips a block in training").within(0, 0.99);
}

Settings Conformer::defaults() const {
  return {{"features", "nemo-mel"}, {"optimizer", "adamw"}, {"beta2", "0.98"},         {"weight-decay", "0.001"},
          {"max-norm", "5"},        {"lr", "1e-3"},         {"lr-schedule", "cosine"}, {"warmup-fraction", "0.1"}};
}

// Parakeet's configuration asks for a layer drop that its weights have never met.
Settings Conformer::fine_tuning_defaults() const {
  return {{"lr", "2e-5"}, {"epochs", "3"}, {"batch-size", "8"}, {"layerdrop", "0"}};
}

std::unique_ptr<Network> Conformer::build(const Scope& scope, const NetworkEnds& ends) const {
  if (hidden_size % 2 != 0) fail<UsageError>("--hidden-size must be even for the position codes, not {}", hidden_size);
  if (hidden_size % num_attention_heads != 0) {
    fail<UsageError>("--num-attention-heads {} does not divide --hidden-size {}", num_attention_heads, hidden_size);
  }
  if (conv_kernel_size % 2 == 0) fail<UsageError>("--conv-kernel-size must be odd, not {}", conv_kernel_size);
  return std::make_unique<ConformerNetwork>(scope, *this, ends);
}

}  // namespace ds
