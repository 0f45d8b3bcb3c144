#pragma once

#include "engine/model/network.h"

namespace ds {

// Conformer and FastConformer with a CTC head. The options have the names of transformers' ParakeetEncoderConfig.
class Conformer final : public Architecture {
 public:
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

  int halvings() const { return subsampling_factor == SubsamplingFactor::four ? 2 : 3; }

  std::string name() const override { return "conformer"; }
  void describe(OptionList& list) override;
  Settings defaults() const override;
  Settings fine_tuning_defaults() const override;
  int32_t noam_width(int32_t /*feature_width*/) const override { return hidden_size; }
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
