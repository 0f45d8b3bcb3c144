#pragma once

#include <functional>
#include <optional>
#include <span>

#include "engine/model/model.h"
#include "engine/runner/shared_batch.h"
#include "engine/train/step/loss_scale.h"
#include "engine/train/step/shared_optimizer.h"

namespace ds {

enum class LossReduction { mean, sum };

struct StepOptions {
  OptimizerOptions optimizer;
  LossReduction reduction = LossReduction::mean;
  // Gradients are sent off in pieces of at least this many values, while the backward pass goes on.
  int64_t bucket_size = int64_t{1} << 22;
  // See Context::recomputable(). It changes no result, so it is not among the settings that identify a run.
  bool recompute = false;
  // See shard_optimizer(). Like the number of ranks, it changes only the rounding.
  bool shard_optimizer = false;

  void describe(OptionList& list);
  // Apart, since describe() lists what identifies a run.
  void describe_sharding(OptionList& list);
};

// The same on every rank.
struct StepResult {
  double loss = 0;                                    // the objective
  std::vector<std::pair<std::string, double>> terms;  // that add up to it, if it has several
  double gradient_norm = 0;                           // before clipping
  bool applied = false;   // false if either is not finite; the step has then left no trace in any state
  double loss_scale = 1;  // that the gradient in the model is multiplied by
  double operations = 0;  // of all ranks, as Stream::operations() counts them
};

// Throws UsageError for a precision that the device has for inference alone.
void require_trainable(Device device, Precision precision);

// One rank's part in forward, backward, clipping and update for a global batch. The host waits for the device once.
// In fp16, a batch whose gradient overflows is run again at a lower LossScale, by all ranks together.
class TrainStep {
 public:
  // The model's parameters must already be on the rank's device, with the same values on every rank.
  // Throws UsageError if the device cannot train at its precision.
  TrainStep(Communicator& ranks, Model& model, const StepOptions& options);

  // One update from the gradient accumulated over `passes`. Each utterance's random ops draw from `key` / its index in
  // the corpus. The summed gradient, unclipped, stays in the model until the next step, unless the optimiser is
  // sharded. `meanwhile` is called when the backward pass has been queued, before the host waits for it.
  StepResult operator()(std::span<const SharedBatch> passes, double lr, RandomKey key,
                        const std::function<void()>& meanwhile = nullptr);

  // Whether a step on `passes` would be finite with the present weights. It leaves no trace.
  bool would_be_finite(std::span<const SharedBatch> passes, RandomKey key);

  // Forward and backward on this rank alone, leaving no trace: it shows whether a share fits in memory, and
  // grows the pools to its size.
  void rehearse(const data::Batch& share);

  Optimizer& optimizer() { return optimizer_->local(); }
  SharedOptimizer& shared_optimizer() { return *optimizer_; }
  // Only fp16 has one.
  std::optional<LossScale>& loss_scale() { return loss_scale_; }

 private:
  // Everything but the update.
  StepResult measure(std::span<const SharedBatch> passes, RandomKey key, double loss_scale,
                     const std::function<void()>& meanwhile);
  // Lowers `scale`, if there is one, until the gradient fits.
  StepResult measure_in_range(std::span<const SharedBatch> passes, RandomKey key, std::optional<LossScale>& scale,
                              const std::function<void()>& meanwhile);
  void restore_statistics();
  std::vector<LossTerm> loss_terms(std::span<const SharedBatch> passes) const;
  // Returns the utterances' losses for each term.
  std::vector<Var> accumulate(Context& ctx, const SharedBatch& pass, const std::vector<LossTerm>& terms,
                              double loss_scale, const Context::GradientsFinal& on_final);

  Communicator& ranks_;
  Model& model_;
  StepOptions options_;
  std::unique_ptr<SharedOptimizer> optimizer_;
  Tensor statistics_before_;
  std::optional<LossScale> loss_scale_;
};

}  // namespace ds
