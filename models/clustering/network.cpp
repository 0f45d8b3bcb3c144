#include "models/clustering/network.h"

#include <algorithm>

#include "engine/model/speaker_targets.h"

namespace ds {

std::string SegmenterAndEmbedder::why_unfit(int32_t samples, std::span<const int32_t> target) const {
  const int32_t frames = output_frames(samples);
  if (frames != std::ssize(target))
    return fmt::format("it has {} output frames but {} label frames", frames, target.size());
  if (frames == 0) return "it is too short to give one output frame";
  if (speakers_in(target) > kOutputs)
    return fmt::format("{} speakers talk in it, but the segmenter has {} outputs", speakers_in(target), kOutputs);
  return "";
}

std::vector<LossTerm> SegmenterAndEmbedder::loss_terms(const Targets& global_batch) const {
  return {{"pit", 1.0 / std::max(global_batch.layout->total(), 1)}};
}

NetworkOutput SegmenterAndEmbedder::forward(Context& ctx, const Var& samples, const Targets* targets) const {
  NetworkOutput output{.encoded = segmenter_.encode(ctx, samples)};
  output.speaker_logits = segmenter_.speaker_logits(ctx, output.encoded);
  if (targets != nullptr)
    output.losses = {
        speaker_loss(ctx, output.speaker_logits, *targets, std::vector(targets->layout->count(), kOutputs))};
  return output;
}

void SegmenterAndEmbedder::warm_up(Context& ctx, const NetworkOutput& /*output*/) const {
  const LayoutPtr pieces = make_layout({21, 10});
  embed(ctx, Var(Tensor::zeros(ctx.stream(), {pieces->total(), kVoiceBands}), pieces));
}

}  // namespace ds
