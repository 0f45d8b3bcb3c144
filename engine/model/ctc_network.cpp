#include "engine/model/ctc_network.h"

#include <algorithm>

#include "engine/decode/ctc_search.h"
#include "engine/ops/ctc_loss.h"
#include "engine/ops/log_softmax.h"

namespace ds {

std::vector<LossTerm> CtcNetwork::loss_terms(const Targets& global_batch) const {
  return {{"ctc", 1.0 / std::max(global_batch.layout->count(), 1)}};
}

std::unique_ptr<Search> CtcNetwork::search(const DecodeOptions& options) const {
  return std::make_unique<CtcSearch>(options, symbols_);
}

NetworkOutput CtcNetwork::output_of(Context& ctx, const Var& encoded, Var logits, const Targets* targets) const {
  NetworkOutput output{.encoded = encoded, .ctc_log_probs = log_softmax(ctx, logits)};
  logits = {};  // before the loss takes its memory
  if (targets != nullptr) output.losses = {ctc_loss(ctx, output.ctc_log_probs, *targets, symbols_.blank)};
  return output;
}

}  // namespace ds
