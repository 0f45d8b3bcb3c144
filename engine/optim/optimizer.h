#pragma once

#include "common/options.h"
#include "engine/nn/parameters.h"

namespace ds {

enum class OptimizerKind { sgd, adam, adamw, adadelta };

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::sgd;
  double momentum = 0.9;
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  double rho = 0.95;
  double weight_decay = 0;
  double max_norm = 400;

  void describe(OptionList& list);
};

// A range of the store's flat buffers that one optimiser updates.
struct OptimizerShard {
  FlatRange range;
  Tensor masters;  // undefined where the store has them
};

// Clips the gradient by its global norm and updates weights, with PyTorch's formulas.
class Optimizer {
 public:
  // For all weights. Enables the store's gradients.
  Optimizer(Stream& stream, ParameterStore& parameters, const OptimizerOptions& options);
  // For some, of a store that has gradients.
  Optimizer(Stream& stream, ParameterStore& parameters, const OptimizerOptions& options,
            std::vector<OptimizerShard> shards);

  // f64 on the device, adding up to the squared norm of the shards' gradient. The caller reads them along with the
  // loss, and so waits only once in a step.
  Tensor squared_norm_parts() const;
  // The gradient in the store is `loss_scale` times the true one, whose norm is given.
  void update(double lr, double gradient_norm, double loss_scale = 1);
  // Epsilon becomes this share of the options' one.
  void scale_epsilon(double factor) { epsilon_scale_ = factor; }

  const std::vector<OptimizerShard>& shards() const { return shards_; }
  // All of its state: flat buffers that hold one shard after another, and a count.
  const std::vector<Tensor>& moments() const { return moments_; }
  Tensor moment_of_shard(size_t moment, size_t shard) const { return places_[shard].of(moments_[moment]); }
  int64_t updates() const { return updates_; }
  void set_updates(int64_t count) { updates_ = count; }

 private:
  void update_shard(size_t index, double lr, float clip);

  Stream& stream_;
  ParameterStore& parameters_;
  OptimizerOptions options_;
  std::vector<OptimizerShard> shards_;
  std::vector<FlatRange> places_;  // of the shards in the moments
  std::vector<Tensor> moments_;
  int64_t updates_ = 0;
  double epsilon_scale_ = 1;
};

}  // namespace ds
