#pragma once

#include <vector>

#include "models/transformer/blocks.h"

namespace ds::transformer {

class Encoder {
 public:
  Encoder(const Scope& scope, const Transformer& options, int32_t inputs);
  // [frames, inputs] -> [frames, dim_model]
  Var operator()(Context& ctx, const Var& frames) const;

 private:
  struct Layer {
    AttentionBlock self;
    FeedForwardBlock feed_forward;
  };

  Linear input_;
  LayerNorm input_norm_;
  std::vector<Layer> layers_;
};

}  // namespace ds::transformer
