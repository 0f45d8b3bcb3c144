#pragma once

#include <vector>

#include "engine/model/network.h"

namespace ds {

// wav2vec 2.0 with a CTC head, as Hugging Face's transformers has it and under the names of its config.json. The
// defaults are the base model's: with 32 labels, 94,396,320 parameters.
class Wav2Vec2 final : public Architecture {
 public:
  enum class ConvNorm { group, layer };

  // One value per convolution.
  std::vector<int> conv_dim = {512, 512, 512, 512, 512, 512, 512};
  std::vector<int> conv_kernel = {10, 3, 3, 3, 3, 2, 2}, conv_stride = {5, 2, 2, 2, 2, 2, 2};
  bool conv_bias = false;
  ConvNorm conv_norm = ConvNorm::group;
  bool freeze_feature_encoder = false;

  int hidden_size = 768, layers = 12, heads = 12, intermediate_size = 3072;
  bool norm_first = false;
  int position_kernel = 128, position_groups = 16;

  double projection_dropout = 0, hidden_dropout = 0.1, attention_dropout = 0.1, activation_dropout = 0.1;
  double final_dropout = 0.1, layerdrop = 0.1;
  double mask_time_prob = 0.05;
  int mask_time_length = 10, mask_time_min_masks = 2;

  std::string name() const override { return "wav2vec2"; }
  bool is_pretrained_bare() const override { return true; }
  void describe(OptionList& list) override;
  Settings defaults() const override;
  Settings fine_tuning_defaults() const override;
  int32_t noam_width(int32_t /*feature_width*/) const override { return hidden_size; }
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
