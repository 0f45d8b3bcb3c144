#pragma once

#include <vector>

#include "engine/model/network.h"

namespace ds {

// The Transformer of end2end-asr-pytorch. With 161 bins and 32 labels the defaults give 15,142,272 parameters.
class Transformer final : public Architecture {
 public:
  enum class FeatExtractor { none, vgg_cnn, emb_cnn };

  FeatExtractor feat_extractor = FeatExtractor::vgg_cnn;
  std::vector<int> vgg_channels = {64, 128};
  int num_layers = 3, num_heads = 5;
  int dim_model = 512, dim_key = 64, dim_value = 64, dim_inner = 1024;
  bool emb_trg_sharing = false;
  double dropout = 0.1;
  double label_smoothing = 0;
  double mtlalpha = 0;

  std::string name() const override { return "transformer"; }
  LabelScheme label_scheme() const override { return LabelScheme::pad_start_end; }
  std::vector<bool> optional_heads() const override { return {mtlalpha > 0, mtlalpha < 1}; }
  bool reports_accuracy() const override { return mtlalpha < 1; }
  void describe(OptionList& list) override;
  Settings defaults() const override;
  Settings fine_tuning_defaults() const override;
  int32_t noam_width(int32_t feature_width) const override;
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
