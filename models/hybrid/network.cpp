#include "models/hybrid/network.h"

#include <algorithm>
#include <numeric>

#include "engine/nn/teacher_forcing.h"
#include "engine/ops/cross_entropy.h"
#include "engine/ops/ctc_loss.h"
#include "engine/ops/log_softmax.h"
#include "models/hybrid/sampling.h"

namespace ds {
namespace {

// A label that was never seen counts once, and the blank never.
std::vector<float> smoothing_of(const Hybrid& options, const NetworkEnds& ends) {
  if (options.lsm_type == hybrid::Smoothing::none || options.lsm_weight == 0) return {};
  std::vector<int64_t> counts = ends.label_counts;
  counts.resize(ends.classes);
  for (int64_t& count : counts) count = std::max<int64_t>(count, 1);
  counts[ends.blank] = 0;
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  std::vector<float> shares(counts.size());
  std::transform(counts.begin(), counts.end(), shares.begin(),
                 [total](int64_t count) { return static_cast<float>(count / total); });
  return shares;
}

}  // namespace

HybridNetwork::HybridNetwork(const Scope& scope, const Hybrid& options, const NetworkEnds& ends)
    : AttentionNetwork(ends, options.mtlalpha, Starts::one),
      options_(options),
      smoothing_(smoothing_of(options, ends)),
      encoder_(scope / "enc.enc", options, ends.feature_width),
      ctc_dropout_(scope / "ctc.dropout", static_cast<float>(options.dropout_rate)),
      ctc_(scope.per_label() / "ctc.ctc_lo", options.eprojs, ends.classes, Bias::yes),
      decoder_(scope.stepwise(), options, ends.classes) {}

std::string HybridNetwork::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  // The decoder needs only one frame, as CTC does for no labels.
  return why_unfit_for_ctc(
      output_frames(input_frames), ctc_share() > 0 ? target : target.first(0),
      options_.etype.subsamples() ? "lower --subsample" : "use more frames a second or fewer labels");
}

std::vector<LossTerm> HybridNetwork::loss_terms(const Targets& global_batch) const {
  const double utterances = std::max(global_batch.layout->count(), 1), labels = global_batch.layout->total();
  const double decoder = decoder_share() / utterances, smoothed = smoothing_.empty() ? 0 : options_.lsm_weight;
  std::vector<LossTerm> terms;
  if (ctc_share() > 0) terms.push_back({"ctc", ctc_share() / utterances});
  if (decoder_share() == 0) return terms;
  // ESPnet takes the mean over all symbols, ends included, times the mean number of labels.
  terms.push_back({"attention", decoder * (1 - smoothed) * labels / (labels + utterances)});
  if (!smoothing_.empty()) terms.push_back({"smoothing", decoder * smoothed});
  return terms;
}

Var HybridNetwork::decoder_logits(Context& ctx, const Var& encoded, const Targets& targets) const {
  Targets inputs = wrapped(targets, {symbols().start}, {});
  if (ctx.training() && options_.sampling_probability > 0) {
    // The guesses get a pass of their own, which leaves the training loop free of waits and of the upper layers.
    Context guessing(ctx.stream(), Mode::inference, {}, ctx.precision());
    hybrid::sample_inputs(guessing, *decoder_.start(guessing, encoded), ctx.sequence_keys(),
                          options_.sampling_probability, inputs);
  }
  return decoder_.logits(ctx, encoded, inputs);
}

void HybridNetwork::add_decoder_losses(Context& ctx, const Targets& targets, NetworkOutput& output) const {
  const Var logits = decoder_logits(ctx, output.encoded, targets);
  const std::vector<int32_t> expected = wrapped(targets, {}, {symbols().end}).labels;
  output.losses.push_back(infinite_without_frames(ctx, cross_entropy(ctx, logits, expected), *output.encoded.layout()));
  if (!smoothing_.empty())
    output.losses.push_back(cross_entropy(ctx, logits, expected, {.gold = 0, .spread = smoothing_}));
  if (ctx.training()) return;
  output.hits = count_hits(ctx, logits, expected);
  output.forced_steps = logits.layout();
}

NetworkOutput HybridNetwork::forward(Context& ctx, const Var& features, const Targets* targets) const {
  NetworkOutput output{.encoded = encoder_(ctx, features)};
  if (ctc_share() > 0) output.ctc_log_probs = log_softmax(ctx, ctc_(ctx, ctc_dropout_(ctx, output.encoded)));
  if (targets == nullptr) return output;
  if (ctc_share() > 0) output.losses.push_back(ctc_loss(ctx, output.ctc_log_probs, *targets, symbols().blank));
  if (decoder_share() > 0) add_decoder_losses(ctx, *targets, output);
  return output;
}

std::unique_ptr<StepDecoder> HybridNetwork::start_decoding(Context& ctx, const Var& encoded) const {
  return decoder_.start(ctx, encoded);
}

}  // namespace ds
