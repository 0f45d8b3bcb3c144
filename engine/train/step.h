#pragma once

#include "engine/infer/model.h"
#include "engine/optim/optimizer.h"

namespace ds {

enum class LossReduction { mean, sum };

struct StepOptions {
  OptimizerOptions optimizer;
  LossReduction reduction = LossReduction::mean;

  void describe(OptionList& list);
};

struct StepResult {
  double loss = 0;           // the objective: the utterances' mean or sum
  double gradient_norm = 0;  // before clipping
  bool applied = false;      // false if either is not finite; the step has then left no trace in the model
};

// Forward, backward, clipping and update for one batch. The host waits for the device once.
class TrainStep {
 public:
  // The model's parameters must already be on the stream's device.
  TrainStep(Stream& stream, Model& model, const StepOptions& options);

  // Each utterance's random ops draw from `key` / its index in the corpus. The gradients, unclipped, stay in the model
  // until the next step.
  StepResult operator()(const data::Batch& batch, double lr, RandomKey key);

 private:
  Stream& stream_;
  Model& model_;
  LossReduction reduction_;
  Optimizer optimizer_;
  Tensor statistics_before_;
};

}  // namespace ds
