#include "models/transducer/network.h"

#include <algorithm>
#include <array>

#include "data/text/labels.h"
#include "data/text/script.h"
#include "data/text/unicode.h"
#include "engine/decode/transducer/search.h"
#include "engine/ops/ctc_loss.h"
#include "engine/ops/log_softmax.h"
#include "models/conformer/network.h"
#include "models/transducer/ctc_head_search.h"

namespace ds {
namespace {

TransducerHead::Rules rules_of(const Transducer& options, const NetworkEnds& ends) {
  const bool is_tdt = options.type == Transducer::Type::tdt;
  TransducerHead::Rules rules{.outputs = {.classes = ends.classes, .blank = ends.blank},
                              .most_symbols = options.max_symbols_per_step};
  if (is_tdt) {
    rules.outputs.duration_count = static_cast<int32_t>(options.durations.size());
    std::ranges::copy(options.durations, rules.outputs.durations);
  }
  for (int id = 0; id < ends.classes; ++id) {
    const std::u32string text = data::code_points(ends.labels->decode({&id, 1}));
    rules.is_mark.push_back(text.size() == 1 && data::kind_of(text[0]) == data::CharacterKind::punctuation);
  }
  return rules;
}

}  // namespace

TransducerNetwork::TransducerNetwork(const Scope& scope, const Transducer& options, const NetworkEnds& ends)
    : options_(options),
      labels_(*ends.labels),
      symbols_(symbols_of(ends)),
      rules_(rules_of(options, ends)),
      encoder_(scope / "encoder", options.encoder, ends.feature_width),
      ctc_head_(options.ctc_loss_weight > 0 ? std::optional(conformer::make_ctc_head(scope, options.encoder, ends))
                                            : std::nullopt),
      projector_(scope.adaptable().following_labels() / "encoder_projector", options.encoder.hidden_size,
                 options.joint_width(), Bias::yes),
      predictor_(scope.stepwise().following_labels() / "decoder", options, ends),
      head_(scope.stepwise().following_labels().per_label(
                {rules_.outputs.durations, rules_.outputs.durations + rules_.outputs.duration_count}) /
                "joint.head",
            options.joint_width(), ends.classes + rules_.outputs.duration_count, Bias::yes) {}

std::string TransducerNetwork::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  const int32_t frames = output_frames(input_frames);
  if (frames == 0) return "the clip is too short to give one output frame";
  if (options_.type == Transducer::Type::tdt && options_.durations.front() > 0 && frames <= std::ssize(target)) {
    return fmt::format("the clip gives {} output frames for {} labels; check the transcript or add 0 to --durations",
                       frames, target.size());
  }
  return ctc_head_ ? conformer::why_unfit_for_ctc_head(frames, target) : "";
}

std::vector<LossTerm> TransducerNetwork::loss_terms(const Targets& global_batch) const {
  using Reduction = Transducer::Reduction;
  const Layout& labels = *global_batch.layout;
  const int32_t divisor = options_.reduction == Reduction::sum           ? 1
                          : options_.reduction == Reduction::mean_volume ? labels.total()
                                                                         : labels.count();
  std::vector<LossTerm> terms = {{"transducer", (1 - options_.ctc_loss_weight) / std::max(divisor, 1)}};
  // So that the two keep their shares, CTC is divided by the labels whenever the transducer's loss is.
  const int32_t ctc_divisor = options_.reduction == Reduction::mean ? labels.total() : divisor;
  if (ctc_head_) terms.push_back({"ctc", options_.ctc_loss_weight / std::max(ctc_divisor, 1)});
  return terms;
}

NetworkOutput TransducerNetwork::forward(Context& ctx, const Var& features, const Targets* targets) const {
  NetworkOutput output{.encoded = encoder_(ctx, features)};
  if (ctc_head_) output.ctc_log_probs = ctc_log_probs(ctx, output.encoded);
  if (targets == nullptr) return output;
  const LatticeRules lattice{.outputs = rules_.outputs,
                             .sigma = static_cast<float>(options_.sigma),
                             .fast_emit = static_cast<float>(options_.fastemit_lambda),
                             .per_label = options_.reduction == Transducer::Reduction::mean};
  const Var frames = project(ctx, output.encoded);
  output.losses = {transducer_loss(ctx, joint_of(frames, predictor_(ctx, *targets)), *targets, lattice,
                                   static_cast<float>(options_.omega))};
  if (ctc_head_) output.losses.push_back(ctc_loss(ctx, output.ctc_log_probs, *targets, symbols_.blank));
  return output;
}

void TransducerNetwork::warm_up(Context& ctx, const NetworkOutput& output) const {
  joint(ctx, project(ctx, output.encoded), start(ctx, 1)).logits(ctx, std::array{0}, std::array{0});
}

Var TransducerNetwork::ctc_log_probs(Context& ctx, const Var& encoded) const {
  return log_softmax(ctx, ctc_head_.value()(ctx, encoded));
}

Var TransducerNetwork::predict(Context& ctx, const Var& states, std::span<const int32_t> labels) const {
  return predictor_.step(ctx, states, labels);
}

Joint TransducerNetwork::joint_of(const Var& frames, const Var& predictions) const {
  return {frames, predictions, head_.weight().var(), head_.bias()};
}

Joint TransducerNetwork::joint(Context& ctx, const Var& frames, const Var& states) const {
  return joint_of(frames, predictor_.prediction_in(ctx, states));
}

std::vector<int32_t> TransducerNetwork::labels_outside(const std::string& script) const {
  std::vector<int32_t> outside;
  if (script.empty()) return outside;
  const data::Script wanted(script);
  bool has_any = false;
  for (int id = 0; id < labels_.size(); ++id) {
    const std::string text = labels_.decode({&id, 1});
    if (wanted.has_other_letters(text)) outside.push_back(id);
    has_any = has_any || wanted.has_own_letters(text);
  }
  if (!has_any) fail<UsageError>("--script {}: the model has no label in that script", script);
  return outside;
}

std::unique_ptr<Search> TransducerNetwork::search(const DecodeOptions& options) const {
  if (options.ctc_weight == 0)
    return std::make_unique<TransducerSearch>(transducer::SearchPlan{*this, options, labels_outside(options.script)});
  if (!ctc_head_ || options.ctc_weight < 1) {
    fail<UsageError>("--ctc-weight {}: a transducer takes 0, or 1 if it was trained with --ctc-loss-weight",
                     options.ctc_weight);
  }
  if (!options.script.empty() || (options.decoder == Decoder::greedy && options.asks_for_guidance()))
    fail<UsageError>("--ctc-weight 1 takes no --script, and with --decoder greedy no language model or boost");
  return transducer::search_ctc_head(options, symbols_,
                                     [this](Context& ctx, const Var& x) { return ctc_log_probs(ctx, x); });
}

std::unique_ptr<TextAligner> TransducerNetwork::aligner(int32_t space) const {
  if (!ctc_head_) fail("aligning a text needs a model that was trained with a CTC loss");
  return ctc_text_aligner(symbols_, space);
}

std::unique_ptr<NetworkStream> TransducerNetwork::start_streaming() const {
  return encoder_.start_streaming([](Context& /*ctx*/, const Var& x) { return x; });
}

}  // namespace ds
