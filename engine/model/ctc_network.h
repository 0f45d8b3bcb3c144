#pragma once

#include <memory>
#include <vector>

#include "engine/model/recognition_network.h"

namespace ds {

// An encoder under a CTC output, and nothing else.
class CtcNetwork : public RecognitionNetwork {
 public:
  std::vector<LossTerm> loss_terms(const Targets& global_batch) const override;
  std::unique_ptr<Search> search(const DecodeOptions& options) const override;
  std::unique_ptr<TextAligner> aligner(int32_t space) const override { return ctc_text_aligner(symbols_, space); }
  bool gives_log_probs() const override { return true; }

 protected:
  explicit CtcNetwork(const NetworkEnds& ends) : symbols_(symbols_of(ends)) {}

  const SearchSymbols& symbols() const { return symbols_; }
  // The end of forward(), given the encoder's frames and the output layer's scores for them.
  NetworkOutput output_of(Context& ctx, const Var& encoded, Var logits, const Targets* targets) const;

 private:
  SearchSymbols symbols_;
};

}  // namespace ds
