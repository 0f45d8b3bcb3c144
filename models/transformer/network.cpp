#include "models/transformer/network.h"

#include <cmath>

#include "engine/nn/teacher_forcing.h"
#include "engine/ops/cross_entropy.h"
#include "engine/ops/ctc_loss.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/log_softmax.h"

namespace ds {

TransformerNetwork::TransformerNetwork(const Scope& scope, const Transformer& options, const NetworkEnds& ends)
    : AttentionNetwork(ends, options.mtlalpha, Starts::two),
      smoothing_(options.label_smoothing),
      front_end_(scope / "conv", options, ends.feature_width),
      encoder_(scope / "encoder", options, front_end_.width()) {
  if (ctc_share() > 0) ctc_.emplace(scope.per_label() / "ctc.ctc_lo", options.dim_model, ends.classes, Bias::yes);
  if (decoder_share() > 0) decoder_.emplace(scope.stepwise() / "decoder", options, ends.classes);
}

std::string TransformerNetwork::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  // Attention needs only a frame to attend to, as CTC does for no labels.
  return why_unfit_for_ctc(output_frames(input_frames), ctc_ ? target : target.first(0),
                           "choose a --feat_extractor or --subsampling that keeps more frames");
}

// The peer averages over n + 3 positions for n labels. CTC shares that divisor, so that --mtlalpha weighs like with
// like.
std::vector<LossTerm> TransformerNetwork::loss_terms(const Targets& global_batch) const {
  const Layout& layout = *global_batch.layout;
  const double positions = std::max(layout.total() + 3.0 * layout.count(), 1.0);
  std::vector<LossTerm> terms;
  if (ctc_) terms.push_back({"ctc", ctc_share() / positions});
  if (decoder_) terms.push_back({"attention", decoder_share() / positions});
  return terms;
}

NetworkOutput TransformerNetwork::forward(Context& ctx, const Var& features, const Targets* targets) const {
  const Var encoded = encoder_(ctx, front_end_(ctx, features));
  NetworkOutput output{.encoded = encoded};
  if (ctc_) output.ctc_log_probs = log_softmax(ctx, (*ctc_)(ctx, encoded));
  if (targets == nullptr) return output;
  if (ctc_) output.losses.push_back(ctc_loss(ctx, output.ctc_log_probs, *targets, symbols().blank));
  if (decoder_) {
    const Var logits = teacher_forced_logits(ctx, encoded, *targets);
    const Targets gold = wrapped(*targets, {symbols().start}, {symbols().end});
    output.losses.push_back(attention_loss(ctx, logits, gold, *encoded.layout()));
    if (ctx.training()) return output;
    output.hits = count_hits(ctx, logits, gold.labels);
    output.forced_steps = logits.layout();
  }
  return output;
}

std::unique_ptr<StepDecoder> TransformerNetwork::start_decoding(Context& ctx, const Var& encoded) const {
  return decoder_.value().start(ctx, encoded);
}

// The peer adds a start symbol when it loads a text and another in its decoder, and its weights expect both.
Var TransformerNetwork::teacher_forced_logits(Context& ctx, const Var& encoded, const Targets& targets) const {
  return decoder_.value()(ctx, wrapped(targets, {symbols().start, symbols().start}, {}), encoded);
}

Var TransformerNetwork::attention_loss(Context& ctx, const Var& logits, const Targets& gold,
                                       const Layout& frames) const {
  // The right label gets 1 - smoothing and each other one `share`, which adds up to 1 - share.
  const double share = smoothing_ / symbols().count;
  const std::vector<float> spread(smoothing_ > 0 ? symbols().count : 0, static_cast<float>(share));
  const Var losses = cross_entropy(ctx, logits, gold.labels, {static_cast<float>(1 - smoothing_ - share), spread});
  // The peer also scores a position after the end symbol, whose logits are always zero.
  const std::vector<float> last_position(frames.count(), static_cast<float>((1 - share) * std::log(symbols().count)));
  const Var whole = add(ctx, losses, Var(Tensor::from_host(ctx.stream(), losses.shape(), last_position)));
  return infinite_without_frames(ctx, whole, frames);
}

}  // namespace ds
