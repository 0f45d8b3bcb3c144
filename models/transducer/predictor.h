#pragma once

#include <vector>

#include "engine/core/targets.h"
#include "engine/nn/layers.h"
#include "engine/nn/rnn.h"
#include "models/transducer/architecture.h"

namespace ds::transducer {

// The prediction network: an LSTM over the labels so far, which starts from the blank.
class Predictor {
 public:
  Predictor(const Scope& scope, const Transducer& options, const NetworkEnds& ends);

  // [labels + utterances, joint width]: before each label, and after the last.
  Var operator()(Context& ctx, const Targets& targets) const;

  // A state is a row: the prediction, and then each layer's hidden and cell states.
  Var start(Context& ctx, int32_t count) const;
  Var step(Context& ctx, const Var& states, std::span<const int32_t> labels) const;
  Var prediction_in(Context& ctx, const Var& states) const;

 private:
  struct Layer {
    Rnn lstm;
    Dropout dropout;
  };

  static std::vector<Layer> make_layers(const Scope& scope, const Transducer& options);

  int32_t blank_;
  int64_t width_, joint_width_;
  Embedding embedding_;
  std::vector<Layer> layers_;
  Linear output_;
};

}  // namespace ds::transducer
