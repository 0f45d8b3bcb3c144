#include "models/eend/network.h"

#include <algorithm>

#include "engine/model/speaker_targets.h"
#include "engine/ops/attractor_scores.h"
#include "engine/ops/rearrange.h"

namespace ds {

EendNetwork::EendNetwork(const Scope& scope, const Eend& options, int32_t inputs)
    : speakers_(options.speakers),
      label_delay_(options.label_delay),
      attractor_loss_ratio_(options.attractor_loss_ratio),
      encoder_(make_frame_encoder(scope, options, inputs)) {
  if (options.use_attractor) {
    attractors_.emplace(scope / "eda", encoder_->width(), speakers_, options.shuffle);
  } else {
    decoder_.emplace(scope / "decoder", encoder_->width(), speakers_, Bias::yes);
  }
}

std::string EendNetwork::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  if (input_frames != std::ssize(target))
    return fmt::format("it has {} output frames but {} label frames", input_frames, target.size());
  if (input_frames == 0) return "it is too short to give one output frame";
  if (input_frames <= label_delay_)
    return fmt::format("its {} output frames leave nothing after --label-delay {}", input_frames, label_delay_);
  if (speakers_in(target) > speakers_)
    return fmt::format("{} speakers talk in it, but --num-speakers is {}", speakers_in(target), speakers_);
  return "";
}

std::vector<LossTerm> EendNetwork::loss_terms(const Targets& global_batch) const {
  std::vector<LossTerm> terms{{"pit", 1.0 / std::max(global_batch.layout->total(), 1)}};
  if (attractors_) {
    int32_t taught = 0;
    for (int32_t s = 0; s < global_batch.layout->count(); ++s) taught += speakers_in(global_batch.of(s)) + 1;
    terms.push_back({"attractor", attractor_loss_ratio_ / std::max(taught, 1)});
  }
  return terms;
}

std::vector<Var> EendNetwork::losses(Context& ctx, const Var& logits, const Var& existence,
                                     const Targets& targets) const {
  std::vector<int32_t> speakers(targets.layout->count(), speakers_);
  for (int32_t s = 0; attractors_ && s < targets.layout->count(); ++s)
    speakers[s] = std::min(speakers_in(targets.of(s)), speakers_);
  std::vector<Var> losses{speaker_loss(ctx, logits, targets, speakers, label_delay_)};
  if (attractors_) losses.push_back(existence_loss(ctx, existence, speakers));
  return losses;
}

NetworkOutput EendNetwork::forward(Context& ctx, const Var& features, const Targets* targets) const {
  NetworkOutput output{.encoded = (*encoder_)(ctx, features)};
  Var existence;
  if (attractors_) {
    const Attractors::Found found = (*attractors_)(ctx, output.encoded);
    existence = found.existence;
    output.speaker_logits = attractor_scores(ctx, output.encoded, found.vectors);
    output.existence_logits = slice_columns(ctx, existence, 0, speakers_);
  } else {
    output.speaker_logits = (*decoder_)(ctx, output.encoded);
  }
  if (targets != nullptr) output.losses = losses(ctx, output.speaker_logits, existence, *targets);
  return output;
}

}  // namespace ds
