#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/decode/step_decoder.h"
#include "models/transformer/blocks.h"

namespace ds::transformer {

class Decoder {
 public:
  Decoder(const Scope& scope, const Transformer& options, int32_t classes);

  // [symbols, classes]: the logits of what follows each symbol of `inputs`, given it and those before it.
  Var operator()(Context& ctx, const Targets& inputs, const Var& encoded) const;
  // The same, one symbol at a time.
  std::unique_ptr<StepDecoder> start(Context& ctx, const Var& encoded) const;

 private:
  class Stepper;
  struct Layer {
    AttentionBlock self, source;
    FeedForwardBlock feed_forward;
  };

  Var logits(Context& ctx, const Var& x) const;

  Embedding embedding_;
  float embedding_scale_;
  Dropout dropout_;
  KvShape cache_shape_;
  std::vector<Layer> layers_;
  std::optional<Linear> output_;  // or else the embedding serves
};

}  // namespace ds::transformer
