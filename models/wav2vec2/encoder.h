#pragma once

#include <optional>
#include <vector>

#include "engine/nn/feed_forward.h"
#include "engine/nn/layer_drop.h"
#include "engine/nn/multi_head_attention.h"
#include "engine/ops/conv1d.h"
#include "models/wav2vec2/architecture.h"

namespace ds::wav2vec2 {

// The same place, where linear layers get the first weights that transformers gives them.
Scope for_linear_layers(const Scope& scope);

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
  Var both_blocks(Context& ctx, const Var& input) const;

  bool norm_first_;
  LayerNorm attention_norm_;
  MultiHeadAttention attention_;
  LayerNorm feed_forward_norm_;
  FeedForward feed_forward_;
  Dropout attention_dropout_, output_dropout_;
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
