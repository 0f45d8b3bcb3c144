#include "models/conformer/options.h"

namespace ds::conformer {

void Options::describe(OptionList& list) {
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
  list.add("chunk-frames", chunking.frames,
           "Output frames in a chunk of a cache-aware model, which can stream; 0 sees the whole utterance")
      .within(0, 1000);
  list.add("left-chunks", chunking.left, "Earlier chunks that a frame attends to")
      .within(0, 1000)
      .only_with("--chunk-frames", [this] { return chunking.given(); });
}

void Options::validate() const {
  if (hidden_size % 2 != 0) fail<UsageError>("--hidden-size must be even for the position codes, not {}", hidden_size);
  if (hidden_size % num_attention_heads != 0) {
    fail<UsageError>("--num-attention-heads {} does not divide --hidden-size {}", num_attention_heads, hidden_size);
  }
  if (conv_kernel_size % 2 == 0) fail<UsageError>("--conv-kernel-size must be odd, not {}", conv_kernel_size);
}

Settings training_defaults(const Options& options) {
  Settings settings = {{"features", "nemo-mel"},  {"optimizer", "adamw"},    {"beta2", "0.98"},
                       {"weight-decay", "0.001"}, {"max-norm", "5"},         {"lr", "1e-3"},
                       {"lr-schedule", "cosine"}, {"warmup-fraction", "0.1"}};
  if (options.chunking.given()) settings["normalize"] = "global";  // a stream has no statistics of its own yet
  return settings;
}

// Parakeet's configuration asks for a layer drop that its weights have never met.
Settings fine_tuning_defaults() { return {{"lr", "2e-5"}, {"epochs", "3"}, {"batch-size", "8"}, {"layerdrop", "0"}}; }

}  // namespace ds::conformer
