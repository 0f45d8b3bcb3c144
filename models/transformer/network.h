#pragma once

#include <optional>
#include <vector>

#include "engine/model/attention_network.h"
#include "models/transformer/decoder.h"
#include "models/transformer/encoder.h"
#include "models/transformer/front_end.h"

namespace ds {

// A front end, an encoder, and an attention decoder, a CTC output or both, under end2end-asr-pytorch's names.
class TransformerNetwork final : public AttentionNetwork {
 public:
  TransformerNetwork(const Scope& scope, const Transformer& options, const NetworkEnds& ends);

  int32_t output_frames(int32_t input_frames) const override { return front_end_.output_frames(input_frames); }
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  std::vector<LossTerm> loss_terms(const Targets& global_batch) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;
  std::unique_ptr<StepDecoder> start_decoding(Context& ctx, const Var& encoded) const override;

  // The decoder's scores for the second start symbol, each label and the end symbol, when told the ones before.
  Var teacher_forced_logits(Context& ctx, const Var& encoded, const Targets& targets) const;

 private:
  Var attention_loss(Context& ctx, const Var& logits, const Targets& gold, const Layout& frames) const;

  double smoothing_;
  transformer::FrontEnd front_end_;
  transformer::Encoder encoder_;
  std::optional<Linear> ctc_;
  std::optional<transformer::Decoder> decoder_;
};

}  // namespace ds
