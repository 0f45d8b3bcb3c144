#pragma once

#include <vector>

#include "engine/model/ctc_network.h"
#include "engine/nn/layer_drop.h"
#include "models/conformer/block.h"
#include "models/conformer/subsampling.h"

namespace ds {

// Subsampling, Conformer blocks and a CTC output, under the names of transformers' ParakeetForCTC.
class ConformerNetwork final : public CtcNetwork {
 public:
  ConformerNetwork(const Scope& scope, const Conformer& options, const NetworkEnds& ends);

  int32_t output_frames(int32_t input_frames) const override { return subsampling_.output_frames(input_frames); }
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;

 private:
  struct Layer {
    conformer::Block block;
    LayerDrop skip;
  };

  static std::vector<Layer> make_layers(const Scope& scope, const Conformer& options);

  conformer::Subsampling subsampling_;
  float input_scale_;
  Dropout input_dropout_;
  std::vector<Layer> layers_;
  Linear output_;
};

}  // namespace ds
