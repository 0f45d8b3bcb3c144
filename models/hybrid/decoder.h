#pragma once

#include <memory>
#include <vector>

#include "engine/decode/step_decoder.h"
#include "models/hybrid/steps.h"

namespace ds::hybrid {

// LSTM layers that attend to the encoder's frames and predict the next symbol.
class AttentionDecoder {
 public:
  // `scope` is the whole model's: ESPnet keeps the attention beside the decoder.
  AttentionDecoder(const Scope& scope, const Hybrid& options, int32_t classes);

  // [symbols, classes]: the scores of what follows each of `inputs`.
  Var logits(Context& ctx, const Var& encoded, const Targets& inputs) const;
  std::unique_ptr<StepDecoder> start(Context& ctx, const Var& encoded) const;

 private:
  class Stepper;

  struct Layer {
    RnnDirection weights() const;

    kernels::RnnTensors<const Parameter*> parameters;
    Dropout dropout;  // of its output
  };

  static std::vector<Layer> make_layers(const Scope& scope, const Hybrid& options);
  FirstLayerSteps first_layer(Context& ctx, const Var& encoded) const;
  FirstLayerSteps::Output run_first_layer(Context& ctx, const Var& encoded, const Var& embedded) const;
  Storage storage_of_layer(size_t layer) const;
  Var output(Context& ctx, const Var& hidden, const Var& context) const;

  bool context_residual_;
  Attention attention_;
  Embedding embedding_;
  Dropout embedding_dropout_, attention_dropout_;
  std::vector<Layer> layers_;
  Linear output_;
};

}  // namespace ds::hybrid
