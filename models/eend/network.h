#pragma once

#include <optional>

#include "engine/model/diarization_network.h"
#include "models/eend/attractors.h"
#include "models/eend/encoders.h"

namespace ds {

// An encoder, and then either a linear layer with an output for each speaker or attractors.
class EendNetwork final : public DiarizationNetwork {
 public:
  EendNetwork(const Scope& scope, const Eend& options, int32_t inputs);

  int32_t output_frames(int32_t input_frames) const override { return input_frames; }
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  std::vector<LossTerm> loss_terms(const Targets& global_batch) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;

  int32_t most_speakers() const override { return speakers_; }
  int32_t label_delay() const override { return label_delay_; }
  bool counts_speakers() const override { return attractors_.has_value(); }

 private:
  std::vector<Var> losses(Context& ctx, const Var& logits, const Var& existence, const Targets& targets) const;

  int32_t speakers_, label_delay_;
  double attractor_loss_ratio_;
  std::unique_ptr<FrameEncoder> encoder_;
  std::optional<Linear> decoder_;
  std::optional<Attractors> attractors_;
};

}  // namespace ds
