#pragma once

#include <span>

#include "engine/infer/model.h"
#include "engine/optim/optimizer.h"
#include "engine/runner/shared_batch.h"

namespace ds {

enum class LossReduction { mean, sum };

struct StepOptions {
  OptimizerOptions optimizer;
  LossReduction reduction = LossReduction::mean;
  // Gradients are sent off in pieces of at least this many values, while the backward pass goes on.
  int64_t bucket_size = int64_t{1} << 22;
  // See Context::recomputable(). It changes no result, so it is not among the settings that identify a run.
  bool recompute = false;

  void describe(OptionList& list);
};

// The same on every rank.
struct StepResult {
  double loss = 0;                                    // the objective
  std::vector<std::pair<std::string, double>> terms;  // that add up to it, if it has several
  double gradient_norm = 0;                           // before clipping
  bool applied = false;  // false if either is not finite; the step has then left no trace in any state
};

// One rank's part in forward, backward, clipping and update for a global batch. The host waits for the device once.
class TrainStep {
 public:
  // The model's parameters must already be on the rank's device, with the same values on every rank.
  TrainStep(Communicator& ranks, Model& model, const StepOptions& options);

  // One update from the gradient accumulated over `passes`. Each utterance's random ops draw from `key` / its index in
  // the corpus. The summed gradient, unclipped, stays in the model until the next step.
  StepResult operator()(std::span<const SharedBatch> passes, double lr, RandomKey key);
  // For a batch that every rank holds whole.
  StepResult operator()(const data::Batch& batch, double lr, RandomKey key);

  // Whether a step on `passes` would be finite with the present weights. It leaves no trace.
  bool would_be_finite(std::span<const SharedBatch> passes, RandomKey key);

  // Forward and backward on this rank alone, leaving no trace: it shows whether a share fits in memory.
  void rehearse(const data::Batch& share);

  Optimizer& optimizer() { return optimizer_; }

 private:
  // Everything but the update.
  StepResult measure(std::span<const SharedBatch> passes, RandomKey key);
  void restore_statistics();
  std::vector<LossTerm> loss_terms(std::span<const SharedBatch> passes) const;
  // Returns the utterances' losses for each term.
  std::vector<Var> accumulate(Context& ctx, const data::Batch& share, const std::vector<LossTerm>& terms,
                              const Context::GradientsFinal& on_final);

  Communicator& ranks_;
  Model& model_;
  StepOptions options_;
  Optimizer optimizer_;
  Tensor statistics_before_;
};

}  // namespace ds
