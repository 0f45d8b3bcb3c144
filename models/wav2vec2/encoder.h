#pragma once

#include <optional>
#include <vector>

#include "engine/nn/layer_drop.h"
#include "engine/nn/layers.h"
#include "engine/ops/conv1d.h"
#include "models/wav2vec2/architecture.h"

namespace ds::wav2vec2 {

// With the first weights that transformers gives one.
Linear linear_layer(const Scope& scope, int64_t inputs, int64_t outputs);

// Adds to each frame a wide convolution of its neighbours, which is all that the attention knows of position.
class PositionalConvolution {
 public:
  PositionalConvolution(const Scope& scope, const Wav2Vec2& options);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  Conv1dShape shape_;
  const Parameter &lengths_, &direction_, &bias_;
};

class EncoderLayer {
 public:
  EncoderLayer(const Scope& scope, const Wav2Vec2& options);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  Var attend(Context& ctx, const Var& x, const Var& residual = {}) const;
  Var feed_forward(Context& ctx, const Var& x, const Var& residual = {}) const;
  Var both_blocks(Context& ctx, const Var& input) const;

  int32_t heads_;
  bool norm_first_;
  LayerNorm attention_norm_;
  Linear query_, key_, value_, merge_;
  LayerNorm feed_forward_norm_;
  Linear widen_, narrow_;
  Dropout weight_dropout_, attention_dropout_, inner_dropout_, output_dropout_;
  LayerDrop layer_drop_;
};

// The Transformer. Its one LayerNorm of its own comes before the layers, or after them if they normalise first.
class Encoder {
 public:
  Encoder(const Scope& scope, const Wav2Vec2& options);
  Var operator()(Context& ctx, const Var& frames) const;

 private:
  PositionalConvolution positions_;
  Dropout dropout_;
  std::optional<LayerNorm> input_norm_, output_norm_;
  std::vector<EncoderLayer> layers_;
};

}  // namespace ds::wav2vec2
