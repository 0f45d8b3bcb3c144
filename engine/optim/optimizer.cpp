#include "engine/optim/optimizer.h"

#include <algorithm>
#include <cmath>

#include "kernels/optimizer/optimizer.h"

namespace ds {

void OptimizerOptions::describe(OptionList& list) {
  const auto is_adam = [this] { return kind == OptimizerKind::adam || kind == OptimizerKind::adamw; };
  const std::string adam = "--optimizer adam or adamw";
  list.add_choice("optimizer", kind, {"sgd", "adam", "adamw", "adadelta"}, "sgd uses Nesterov momentum");
  list.add("momentum", momentum, "SGD's momentum").within(0, 0.9999).only_with("--optimizer sgd", [this] {
    return kind == OptimizerKind::sgd;
  });
  list.add("beta1", beta1, "Adam's decay of the mean gradient").within(0, 0.9999).only_with(adam, is_adam);
  list.add("beta2", beta2, "Adam's decay of the squared gradient").within(0, 0.999999).only_with(adam, is_adam);
  list.add("rho", rho, "Adadelta's decay of its two running means")
      .within(0, 0.999999)
      .only_with("--optimizer adadelta", [this] { return kind == OptimizerKind::adadelta; });
  list.add("eps", epsilon, "Added to Adam's denominator, or under Adadelta's roots")
      .within(1e-30, 1)
      .only_with("--optimizer adam, adamw or adadelta", [this] { return kind != OptimizerKind::sgd; });
  list.add("weight-decay", weight_decay, "Decay of all parameters; adamw applies it apart from the gradient")
      .at_least(0);
  list.add("max-norm", max_norm, "Clip the whole gradient to this L2 norm; 0 never clips").at_least(0);
}

Optimizer::Optimizer(Stream& stream, ParameterStore& parameters, const OptimizerOptions& options)
    : stream_(stream), parameters_(parameters), options_(options) {
  parameters.enable_gradients(stream);
  moments_.resize(options.kind == OptimizerKind::sgd ? 1 : 2);
  for (Tensor& moment : moments_) moment = Tensor::zeros(stream, parameters.weights().shape());
}

Tensor Optimizer::squared_norm_parts() const {
  constexpr int64_t kLeastInPart = 4096, kMostParts = 1024;
  const int64_t count = std::clamp<int64_t>(parameters_.gradients().size() / kLeastInPart, 1, kMostParts);
  Tensor parts = Tensor::empty(stream_, {count}, DType::f64);
  kernels::launch(stream_, kernels::SumOfSquares{.x = parameters_.gradients(), .parts = parts});
  return parts;
}

void Optimizer::update(double lr, double gradient_norm, double loss_scale) {
  const auto f32 = [](double value) { return static_cast<float>(value); };
  const OptimizerOptions& o = options_;
  const float clip = f32((o.max_norm > 0 ? std::min(1.0, o.max_norm / (gradient_norm + 1e-6)) : 1.0) / loss_scale);
  const float epsilon = f32(std::max(o.epsilon * epsilon_scale_, 1e-30));
  const auto step = static_cast<double>(++updates_);
  if (o.kind == OptimizerKind::sgd) {
    const kernels::NesterovRule rule{
        .lr = f32(lr), .clip = clip, .decay = f32(o.weight_decay), .momentum = f32(o.momentum)};
    kernels::launch(stream_, kernels::NesterovUpdate{rule, parameters_.gradients(), parameters_.weights(), moments_[0],
                                                     parameters_.rounded_weights()});
  } else if (o.kind == OptimizerKind::adadelta) {
    const kernels::AdadeltaRule rule{
        .lr = f32(lr), .clip = clip, .decay = f32(o.weight_decay), .rho = f32(o.rho), .epsilon = epsilon};
    kernels::launch(stream_, kernels::AdadeltaUpdate{rule, parameters_.gradients(), parameters_.weights(), moments_[0],
                                                     moments_[1], parameters_.rounded_weights()});
  } else {
    const bool decoupled = o.kind == OptimizerKind::adamw;
    const kernels::AdamRule rule{.clip = clip,
                                 .decay = decoupled ? 0 : f32(o.weight_decay),
                                 .shrink = decoupled ? f32(1 - lr * o.weight_decay) : 1,
                                 .beta1 = f32(o.beta1),
                                 .beta2 = f32(o.beta2),
                                 .epsilon = epsilon,
                                 .step_size = f32(lr / (1 - std::pow(o.beta1, step))),
                                 .v_correction = f32(1 / std::sqrt(1 - std::pow(o.beta2, step)))};
    kernels::launch(stream_, kernels::AdamUpdate{rule, parameters_.gradients(), parameters_.weights(), moments_[0],
                                                 moments_[1], parameters_.rounded_weights()});
  }
  parameters_.drop_packed_weights();
}

}  // namespace ds
