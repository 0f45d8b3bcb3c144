#pragma once

#include <vector>

#include "engine/nn/parameters.h"
#include "engine/ops/conv1d.h"
#include "models/wav2vec2/architecture.h"

namespace ds::wav2vec2 {

// The strided convolutions that turn samples into frames.
class FeatureEncoder {
 public:
  FeatureEncoder(const Scope& scope, const Wav2Vec2& options, int32_t inputs);

  int32_t output_frames(int32_t input_frames) const;
  Var operator()(Context& ctx, const Var& samples) const;

 private:
  struct Layer {
    // `spans` are GroupNorm's, or null for the sequences.
    Var operator()(Context& ctx, const Var& x, const LayoutPtr& spans, Storage storage) const;

    Conv1dShape shape;
    Wav2Vec2::ConvNorm norm;
    const Parameter* weight;
    const Parameter *bias = nullptr, *norm_weight = nullptr, *norm_bias = nullptr;
  };

  bool is_trained(const Context& ctx, const Var& samples) const;
  LayoutPtr output_layout(const Layout& samples) const;
  Var all_layers(Context& ctx, Var x, const LayoutPtr& spans) const;
  Var as_one_sequence(Context& ctx, const Var& samples) const;
  Var all_at_once(Context& ctx, const Var& samples) const;

  std::vector<Layer> layers_;
  int32_t stride_ = 1;  // of all layers together, or 0 if it is too long to pad utterances to
};

}  // namespace ds::wav2vec2
