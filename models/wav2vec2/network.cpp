#include "models/wav2vec2/network.h"

#include "engine/ops/ctc_loss.h"

namespace ds {

Wav2Vec2Network::Wav2Vec2Network(const Scope& scope, const Wav2Vec2& o, const NetworkEnds& ends)
    : CtcNetwork(ends),
      features_(scope.frozen(o.freeze_feature_encoder) / "wav2vec2.feature_extractor", o, ends.feature_width),
      feature_norm_(scope / "wav2vec2.feature_projection.layer_norm", o.conv_dim.back()),
      projection_(scope / "wav2vec2.feature_projection.projection", o.conv_dim.back(), o.hidden_size, Bias::yes),
      projection_dropout_(scope / "wav2vec2.feature_projection.dropout", static_cast<float>(o.projection_dropout)),
      mask_(scope / "wav2vec2", o),
      encoder_(scope / "wav2vec2.encoder", o),
      final_dropout_(scope / "dropout", static_cast<float>(o.final_dropout)) {
  if (ends.classes > 0)
    head_.emplace(wav2vec2::for_linear_layers(scope.per_label() / "lm_head"), o.hidden_size, ends.classes, Bias::yes);
}

std::string Wav2Vec2Network::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  return why_unfit_for_ctc(output_frames(input_frames), target, "lower --conv-stride");
}

NetworkOutput Wav2Vec2Network::forward(Context& ctx, const Var& features, const Targets* targets) const {
  if (!head_) fail("wav2vec2: the model has no output layer; train one with dsengine-train --finetune-from");
  Var x =
      projection_(ctx, feature_norm_(ctx, features_(ctx, features), Storage::narrow), {.dropout = projection_dropout_});
  x = encoder_(ctx, mask_(ctx, x));
  return output_of(ctx, x, (*head_)(ctx, epilogue(ctx, x, {.dropout = final_dropout_, .storage = Storage::narrow})),
                   targets);
}

}  // namespace ds
