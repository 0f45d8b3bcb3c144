#pragma once

#include "common/options.h"
#include "engine/nn/chunks.h"

namespace ds::conformer {

// Of the encoder. But for its chunks, they have the names of transformers' ParakeetEncoderConfig.
struct Options {
  enum class SubsamplingFactor { four, eight };

  int hidden_size = 256;
  int num_hidden_layers = 12;
  int num_attention_heads = 4;
  int intermediate_size = 1024;
  int conv_kernel_size = 31;
  SubsamplingFactor subsampling_factor = SubsamplingFactor::four;
  int subsampling_conv_channels = 256;
  bool attention_bias = true, convolution_bias = true;
  bool scale_input = true;
  double dropout = 0.1, activation_dropout = 0.1, attention_dropout = 0.1;
  double layerdrop = 0;
  Chunking chunking = {.frames = 0, .left = 5};

  int halvings() const { return subsampling_factor == SubsamplingFactor::four ? 2 : 3; }

  void describe(OptionList& list);
  // Throws UsageError if they contradict each other.
  void validate() const;
};

// For an Architecture with this encoder.
Settings training_defaults(const Options& options);
Settings fine_tuning_defaults();

}  // namespace ds::conformer
