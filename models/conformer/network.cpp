#include "models/conformer/network.h"

#include "engine/ops/ctc_loss.h"
#include "engine/ops/log_softmax.h"

namespace ds {

Linear conformer::make_ctc_head(const Scope& scope, const Options& options, const NetworkEnds& ends) {
  return {scope.per_label() / "ctc_head", options.hidden_size, ends.classes, Bias::yes, Linear::Stored::conv1d};
}

std::string conformer::why_unfit_for_ctc_head(int32_t output_frames, std::span<const int32_t> target) {
  return why_unfit_for_ctc(output_frames, target, "use subwords or --subsampling-factor 4");
}

ConformerNetwork::ConformerNetwork(const Scope& scope, const conformer::Options& options, const NetworkEnds& ends)
    : CtcNetwork(ends),
      encoder_(scope / "encoder", options, ends.feature_width),
      output_(conformer::make_ctc_head(scope, options, ends)) {}

std::string ConformerNetwork::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  return conformer::why_unfit_for_ctc_head(output_frames(input_frames), target);
}

NetworkOutput ConformerNetwork::forward(Context& ctx, const Var& features, const Targets* targets) const {
  const Var x = encoder_(ctx, features);
  return output_of(ctx, x, output_(ctx, x), targets);
}

std::unique_ptr<NetworkStream> ConformerNetwork::start_streaming() const {
  return encoder_.start_streaming([this](Context& ctx, const Var& x) { return log_softmax(ctx, output_(ctx, x)); });
}

}  // namespace ds
