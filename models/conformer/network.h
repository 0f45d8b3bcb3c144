#pragma once

#include "engine/model/ctc_network.h"
#include "models/conformer/encoder.h"

namespace ds {

namespace conformer {

// Under the names of transformers' ParakeetForCTC.
Linear make_ctc_head(const Scope& scope, const Options& options, const NetworkEnds& ends);
std::string why_unfit_for_ctc_head(int32_t output_frames, std::span<const int32_t> target);

}  // namespace conformer

class ConformerNetwork final : public CtcNetwork {
 public:
  ConformerNetwork(const Scope& scope, const conformer::Options& options, const NetworkEnds& ends);

  int32_t output_frames(int32_t input_frames) const override { return encoder_.output_frames(input_frames); }
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;

  std::string why_not_streaming() const override { return encoder_.why_not_streaming(); }
  std::unique_ptr<NetworkStream> start_streaming() const override;
  bool streams_in_buffers() const override { return true; }

 private:
  conformer::Encoder encoder_;
  Linear output_;
};

}  // namespace ds
