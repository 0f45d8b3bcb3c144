#include "engine/nn/layers.h"

#include "engine/ops/batch_norm.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/linear.h"
#include "engine/ops/lookahead.h"
#include "engine/ops/rearrange.h"

namespace ds {
namespace {

Init init_of(const ConvShape& shape) {
  return Init::uniform_for(int64_t{shape.in_channels} * shape.freq.kernel * shape.time.kernel);
}

Var var_of(const Parameter* optional) { return optional != nullptr ? optional->var() : Var(); }

}  // namespace

Linear::Linear(const Scope& scope, int64_t inputs, int64_t outputs, Bias bias, Stored stored)
    : weight_(scope.linear_weight("weight",
                                  stored == Stored::matrix ? Shape{outputs, inputs} : Shape{outputs, inputs, 1},
                                  Init::uniform_for(inputs))),
      bias_(bias == Bias::yes ? &scope.weight("bias", {outputs}, Init::uniform_for(inputs)) : nullptr) {
  const int64_t rank = scope.adapter_rank();
  if (rank == 0) return;
  const Scope own = scope.with_init(nullptr);
  adapter_.emplace(Adapter{(own / "lora_A").linear_weight("weight", {rank, inputs}, Init::uniform_for(inputs)),
                           (own / "lora_B").linear_weight("weight", {outputs, rank}, Init::constant(0)),
                           scope.adapter_scale()});
}

Var Linear::operator()(Context& ctx, const Var& x, const Epilogue& then) const {
  if (!adapter_) return linear(ctx, x, weight_.var(), var_of(bias_), then);
  const Var base = linear(ctx, x, weight_.var(), var_of(bias_));
  const Var few = linear(ctx, x, adapter_->down.var(), {}, {.scale = adapter_->scale, .storage = Storage::narrow});
  return epilogue(ctx, linear(ctx, few, adapter_->up.var(), {}, {.residual = base}), then, Overwrite::allowed);
}

JoinedLinear::JoinedLinear(const Scope& scope, const std::vector<const Linear*>& layers) {
  const Linear& first = *layers.at(0);
  std::vector<const Parameter*> weights, biases;
  for (const Linear* layer : layers) {
    if (layer->adapter_ || layer->weight_.shape() != first.weight_.shape() ||
        (layer->bias_ == nullptr) != (first.bias_ == nullptr))
      return;
    weights.push_back(&layer->weight_);
    biases.push_back(layer->bias_);
  }
  if (first.weight_.shape()[0] % kNarrowUnit != 0) return;
  weight_ = &scope.join(weights);
  if (first.bias_ != nullptr) bias_ = &scope.join(biases);
}

bool JoinedLinear::usable() const {
  return weight_ != nullptr && weight_->var().defined() && (bias_ == nullptr || bias_->var().defined());
}

Var JoinedLinear::operator()(Context& ctx, const Var& x, Storage storage) const {
  return linear(ctx, x, weight_->var(), var_of(bias_), {.storage = storage});
}

LayerNorm::LayerNorm(const Scope& scope, int64_t width)
    : weight_(scope.weight("weight", {width}, Init::constant(1))),
      bias_(scope.weight("bias", {width}, Init::constant(0))) {}

Var LayerNorm::operator()(Context& ctx, const Var& x, Storage storage) const {
  return layer_norm(ctx, x, weight_.var(), bias_.var(), storage);
}

Embedding::Embedding(const Scope& scope, int64_t count, int64_t width)
    : weight_(scope.weight("weight", {count, width}, {.centre = 0, .spread = 1, .normal = true})) {}

Var Embedding::operator()(Context& ctx, std::span<const int32_t> ids, LayoutPtr layout) const {
  return take_rows(ctx, weight_.var(), ids, std::move(layout));
}

Conv2d::Conv2d(const Scope& scope, const ConvShape& shape)
    : shape_(shape),
      weight_(scope.weight("weight", {shape.out_channels, shape.in_channels, shape.freq.kernel, shape.time.kernel},
                           init_of(shape))),
      bias_(scope.weight("bias", {shape.out_channels}, init_of(shape))) {}

Var Conv2d::operator()(Context& ctx, const Var& x, Storage storage) const {
  return conv2d(ctx, x, weight_.var(), bias_.var(), shape_, storage);
}

BatchNorm::BatchNorm(const Scope& scope, int64_t channels)
    : weight_(scope.weight("weight", {channels}, Init::constant(1))),
      bias_(scope.weight("bias", {channels}, Init::constant(0))),
      running_mean_(scope.statistic("running_mean", {channels}, Init::constant(0))),
      running_var_(scope.statistic("running_var", {channels}, Init::constant(1))) {}

Var BatchNorm::operator()(Context& ctx, const Var& x, Storage storage, Activation activation) const {
  const bool fixed = (weight_.frozen() && bias_.frozen()) || running_mean_.frozen() || running_var_.frozen();
  return batch_norm(ctx, x, {weight_.var(), bias_.var(), running_mean_.var(), running_var_.var(), fixed}, storage,
                    activation);
}

Var Dropout::operator()(Context& ctx, const Var& x) const { return dropout(ctx, x, rate_, name_); }

Lookahead::Lookahead(const Scope& scope, int64_t width, int64_t context)
    : weight_(scope.weight("weight", {width, 1, context}, Init::uniform_for(context))) {}

Var Lookahead::operator()(Context& ctx, const Var& x) const { return lookahead(ctx, x, weight_.var()); }

}  // namespace ds
