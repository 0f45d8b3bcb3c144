#include "engine/optim/optimizer.h"

#include <algorithm>
#include <cmath>

#include "kernels/optimizer/optimizer.h"

namespace ds {
namespace {

float as_float(double value) { return static_cast<float>(value); }

OptimizerShard shard_of_all(Stream& stream, ParameterStore& parameters) {
  parameters.enable_gradients(stream);
  return {.range = {0, parameters.weights().size()}};
}

int64_t norm_parts_of(const OptimizerShard& shard) {
  constexpr int64_t kLeastInPart = 4096, kMostParts = 1024;
  return std::clamp<int64_t>(shard.range.count / kLeastInPart, 1, kMostParts);
}

}  // namespace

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
    : Optimizer(stream, parameters, options, {shard_of_all(stream, parameters)}) {}

Optimizer::Optimizer(Stream& stream, ParameterStore& parameters, const OptimizerOptions& options,
                     std::vector<OptimizerShard> shards)
    : stream_(stream), parameters_(parameters), options_(options), shards_(std::move(shards)) {
  FlatRange place;
  for (const OptimizerShard& shard : shards_) place = places_.emplace_back(FlatRange{place.end(), shard.range.count});
  moments_.resize(options.kind == OptimizerKind::sgd ? 1 : 2);
  for (Tensor& moment : moments_) moment = Tensor::zeros(stream, {place.end()});
}

Tensor Optimizer::squared_norm_parts() const {
  int64_t count = 0;
  for (const OptimizerShard& shard : shards_) count += norm_parts_of(shard);
  Tensor parts = Tensor::empty(stream_, {count}, DType::f64);
  FlatRange own;
  for (const OptimizerShard& shard : shards_) {
    own = {own.end(), norm_parts_of(shard)};
    kernels::launch(stream_,
                    kernels::SumOfSquares{.x = shard.range.of(parameters_.gradients()), .parts = own.of(parts)});
  }
  return parts;
}

void Optimizer::update(double lr, double gradient_norm, double loss_scale) {
  const double limit = options_.max_norm;
  const float clip = as_float((limit > 0 ? std::min(1.0, limit / (gradient_norm + 1e-6)) : 1.0) / loss_scale);
  ++updates_;
  for (size_t index = 0; index < shards_.size(); ++index) update_shard(index, lr, clip);
  parameters_.drop_packed_weights();
}

void Optimizer::update_shard(size_t index, double lr, float clip) {
  const auto& [range, masters] = shards_[index];
  const Tensor gradients = range.of(parameters_.gradients());
  const Tensor weights = masters.defined() ? masters : range.of(parameters_.weights());
  const Tensor rounded = parameters_.rounded_weights().defined() ? range.of(parameters_.rounded_weights()) : Tensor();
  const auto moment = [&](size_t which) { return moment_of_shard(which, index); };
  const OptimizerOptions& o = options_;
  const float epsilon = as_float(std::max(o.epsilon * epsilon_scale_, 1e-30));
  const auto step = static_cast<double>(updates_);
  if (o.kind == OptimizerKind::sgd) {
    const kernels::NesterovRule rule{
        .lr = as_float(lr), .clip = clip, .decay = as_float(o.weight_decay), .momentum = as_float(o.momentum)};
    kernels::launch(stream_, kernels::NesterovUpdate{rule, gradients, weights, moment(0), rounded});
  } else if (o.kind == OptimizerKind::adadelta) {
    const kernels::AdadeltaRule rule{.lr = as_float(lr),
                                     .clip = clip,
                                     .decay = as_float(o.weight_decay),
                                     .rho = as_float(o.rho),
                                     .epsilon = epsilon};
    kernels::launch(stream_, kernels::AdadeltaUpdate{rule, gradients, weights, moment(0), moment(1), rounded});
  } else {
    const bool decoupled = o.kind == OptimizerKind::adamw;
    const kernels::AdamRule rule{.clip = clip,
                                 .decay = decoupled ? 0 : as_float(o.weight_decay),
                                 .shrink = decoupled ? as_float(1 - lr * o.weight_decay) : 1,
                                 .beta1 = as_float(o.beta1),
                                 .beta2 = as_float(o.beta2),
                                 .epsilon = epsilon,
                                 .step_size = as_float(lr / (1 - std::pow(o.beta1, step))),
                                 .v_correction = as_float(1 / std::sqrt(1 - std::pow(o.beta2, step)))};
    kernels::launch(stream_, kernels::AdamUpdate{rule, gradients, weights, moment(0), moment(1), rounded});
  }
}

}  // namespace ds
