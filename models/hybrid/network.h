#pragma once

#include <vector>

#include "engine/model/attention_network.h"
#include "models/hybrid/decoder.h"
#include "models/hybrid/encoder.h"

namespace ds {

// One encoder under a CTC layer and an attention decoder, with ESPnet's tensor names. Both heads always have their
// parameters, but one with no share of the loss never runs.
class HybridNetwork final : public AttentionNetwork {
 public:
  HybridNetwork(const Scope& scope, const Hybrid& options, const NetworkEnds& ends);

  int32_t output_frames(int32_t input_frames) const override { return encoder_.output_frames(input_frames); }
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  std::vector<LossTerm> loss_terms(const Targets& global_batch) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;
  std::unique_ptr<StepDecoder> start_decoding(Context& ctx, const Var& encoded) const override;

  // [labels + utterances, classes]: the decoder's scores for each label and end symbol, when told the labels before.
  Var decoder_logits(Context& ctx, const Var& encoded, const Targets& targets) const;

 private:
  void add_decoder_losses(Context& ctx, const Targets& targets, NetworkOutput& output) const;

  Hybrid options_;
  std::vector<float> smoothing_;  // a probability for each class; empty with no label smoothing
  hybrid::Encoder encoder_;
  Dropout ctc_dropout_;
  Linear ctc_;
  hybrid::AttentionDecoder decoder_;
};

}  // namespace ds
