#pragma once

#include <memory>

#include "engine/decode/step_decoder.h"
#include "engine/model/recognition_network.h"

namespace ds {

// An encoder under an attention decoder and a CTC output, which share the loss. A head with no share is never used.
class AttentionNetwork : public RecognitionNetwork {
 public:
  // How many start symbols come before the first label. The decoder is given the first, and learns to give any other.
  enum class Starts { one, two };

  std::unique_ptr<Search> search(const DecodeOptions& options) const override;
  std::unique_ptr<TextAligner> aligner(int32_t space) const override;
  bool gives_log_probs() const override { return ctc_share_ > 0; }
  void warm_up(Context& ctx, const NetworkOutput& output) const override;

  // Only if the decoder has a share. The context must outlive the result.
  virtual std::unique_ptr<StepDecoder> start_decoding(Context& ctx, const Var& encoded) const = 0;

 protected:
  AttentionNetwork(const NetworkEnds& ends, double ctc_share, Starts starts)
      : symbols_(symbols_of(ends)), ctc_share_(ctc_share), starts_(starts) {}

  const SearchSymbols& symbols() const { return symbols_; }
  double ctc_share() const { return ctc_share_; }
  double decoder_share() const { return 1 - ctc_share_; }

 private:
  SearchSymbols symbols_;
  double ctc_share_;
  Starts starts_;
};

}  // namespace ds
