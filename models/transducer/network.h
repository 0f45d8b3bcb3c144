#pragma once

#include <optional>

#include "engine/decode/transducer/head.h"
#include "models/conformer/encoder.h"
#include "models/transducer/predictor.h"

namespace ds {

// Its tensors have the names of transformers' ParakeetForTDT, and its CTC head those of ParakeetForCTC.
class TransducerNetwork final : public RecognitionNetwork, public TransducerHead {
 public:
  TransducerNetwork(const Scope& scope, const Transducer& options, const NetworkEnds& ends);

  int32_t output_frames(int32_t input_frames) const override { return encoder_.output_frames(input_frames); }
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  std::vector<LossTerm> loss_terms(const Targets& global_batch) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;
  void warm_up(Context& ctx, const NetworkOutput& output) const override;

  std::unique_ptr<Search> search(const DecodeOptions& options) const override;
  std::unique_ptr<TextAligner> aligner(int32_t space) const override;
  bool gives_log_probs() const override { return ctc_head_.has_value(); }
  bool times_words() const override { return true; }
  bool guides_greedy_search() const override { return true; }
  bool keeps_to_a_script() const override { return true; }
  bool skips_speech() const override { return true; }

  std::string why_not_streaming() const override { return encoder_.why_not_streaming(); }
  std::unique_ptr<NetworkStream> start_streaming() const override;
  bool streams_in_buffers() const override { return true; }

  const Rules& rules() const override { return rules_; }
  Var project(Context& ctx, const Var& encoded) const override { return projector_(ctx, encoded); }
  Var start(Context& ctx, int32_t count) const override { return predictor_.start(ctx, count); }
  Var predict(Context& ctx, const Var& states, std::span<const int32_t> labels) const override;
  Joint joint(Context& ctx, const Var& frames, const Var& states) const override;

 private:
  Var ctc_log_probs(Context& ctx, const Var& encoded) const;
  Joint joint_of(const Var& frames, const Var& predictions) const;
  std::vector<int32_t> labels_outside(const std::string& script) const;

  Transducer options_;
  const data::Labels& labels_;
  SearchSymbols symbols_;
  Rules rules_;
  conformer::Encoder encoder_;
  std::optional<Linear> ctc_head_;
  Linear projector_;
  transducer::Predictor predictor_;
  Linear head_;
};

}  // namespace ds
