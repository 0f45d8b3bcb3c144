#pragma once

#include <optional>

#include "engine/model/ctc_network.h"
#include "models/wav2vec2/encoder.h"
#include "models/wav2vec2/feature_encoder.h"
#include "models/wav2vec2/time_mask.h"

namespace ds {

// Under the tensor names of transformers' Wav2Vec2ForCTC.
class Wav2Vec2Network final : public CtcNetwork {
 public:
  Wav2Vec2Network(const Scope& scope, const Wav2Vec2& options, const NetworkEnds& ends);

  int32_t output_frames(int32_t input_frames) const override { return features_.output_frames(input_frames); }
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;

 private:
  wav2vec2::FeatureEncoder features_;
  LayerNorm feature_norm_;
  Linear projection_;
  Dropout projection_dropout_;
  wav2vec2::TimeMask mask_;
  wav2vec2::Encoder encoder_;
  Dropout final_dropout_;
  std::optional<Linear> head_;  // a model that was only pretrained has none, and no labels
};

}  // namespace ds
