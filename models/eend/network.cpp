#include "models/eend/network.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>

#include "engine/ops/attractor_scores.h"
#include "engine/ops/bce_pit_loss.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/rearrange.h"

namespace ds {
namespace {

uint32_t everyone_in(std::span<const int32_t> target) {
  return static_cast<uint32_t>(std::reduce(target.begin(), target.end(), 0, std::bit_or()));
}

int32_t speakers_in(std::span<const int32_t> target) { return std::popcount(everyone_in(target)); }

// The first `count` of the speakers who talk in each target, moved to the lowest bits.
Targets packed(const Targets& targets, int32_t count) {
  Targets result{targets.layout, {}};
  result.labels.reserve(targets.labels.size());
  for (int32_t s = 0; s < targets.layout->count(); ++s) {
    const uint32_t everyone = everyone_in(targets.of(s));
    for (const int32_t mask : targets.of(s)) {
      int32_t low = 0;
      for (uint32_t k = 0, left = everyone; left != 0 && static_cast<int32_t>(k) < count; ++k, left &= left - 1)
        low |= (mask >> std::countr_zero(left) & 1) << k;
      result.labels.push_back(low);
    }
  }
  return result;
}

}  // namespace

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
  std::vector<int32_t> speakers;
  std::vector<float> penalties;
  for (int32_t s = 0; s < targets.layout->count(); ++s) {
    const int32_t talking = speakers_in(targets.of(s));
    speakers.push_back(attractors_ ? std::min(talking, speakers_) : speakers_);
    penalties.push_back(talking > speakers_ ? std::numeric_limits<float>::infinity() : 0);
  }
  std::vector<Var> losses{bce_pit_loss(ctx, logits, packed(targets, speakers_), speakers, label_delay_)};
  // No pairing can explain more speakers than there are outputs.
  if (std::any_of(penalties.begin(), penalties.end(), [](float penalty) { return penalty > 0; }))
    losses[0] = add(ctx, losses[0], Var(Tensor::from_host(ctx.stream(), losses[0].shape(), penalties)));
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
