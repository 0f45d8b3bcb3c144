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

// Clips the gradient by its global norm and updates all weights, with PyTorch's formulas.
class Optimizer {
 public:
  // Enables the store's gradients.
  Optimizer(Stream& stream, ParameterStore& parameters, const OptimizerOptions& options);

  // f64 on the device, adding up to the gradient's squared norm. The caller reads them along with the loss, and so
  // waits only once in a step.
  Tensor squared_norm_parts() const;
  // The gradient in the store is `loss_scale` times the true one, whose norm is given.
  void update(double lr, double gradient_norm, double loss_scale = 1);
  // Epsilon becomes this share of the options' one.
  void scale_epsilon(double factor) { epsilon_scale_ = factor; }

  // All of its state: flat buffers laid out as the weights are, and a count.
  const std::vector<Tensor>& moments() const { return moments_; }
  int64_t updates() const { return updates_; }
  void set_updates(int64_t count) { updates_ = count; }

 private:
  Stream& stream_;
  ParameterStore& parameters_;
  OptimizerOptions options_;
  std::vector<Tensor> moments_;
  int64_t updates_ = 0;
  double epsilon_scale_ = 1;
};

}  // namespace ds
