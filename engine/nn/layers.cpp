#include "engine/nn/layers.h"

#include "engine/ops/batch_norm.h"
#include "engine/ops/dropout.h"
#include "engine/ops/linear.h"
#include "engine/ops/lookahead.h"

namespace ds {
namespace {

Init init_of(const ConvShape& shape) {
  return Init::uniform_for(int64_t{shape.in_channels} * shape.freq.kernel * shape.time.kernel);
}

}  // namespace

Linear::Linear(const Scope& scope, int64_t inputs, int64_t outputs, Bias bias, Stored stored)
    : weight_(scope.weight("weight", stored == Stored::matrix ? Shape{outputs, inputs} : Shape{outputs, inputs, 1},
                           Init::uniform_for(inputs))),
      bias_(bias == Bias::yes ? &scope.weight("bias", {outputs}, Init::uniform_for(inputs)) : nullptr) {}

Var Linear::operator()(Context& ctx, const Var& x) const {
  return linear(ctx, x, weight_.var(), bias_ != nullptr ? bias_->var() : Var());
}

Conv2d::Conv2d(const Scope& scope, const ConvShape& shape)
    : shape_(shape),
      weight_(scope.weight("weight", {shape.out_channels, shape.in_channels, shape.freq.kernel, shape.time.kernel},
                           init_of(shape))),
      bias_(scope.weight("bias", {shape.out_channels}, init_of(shape))) {}

Var Conv2d::operator()(Context& ctx, const Var& x) const { return conv2d(ctx, x, weight_.var(), bias_.var(), shape_); }

BatchNorm::BatchNorm(const Scope& scope, int64_t channels)
    : weight_(scope.weight("weight", {channels}, Init::constant(1))),
      bias_(scope.weight("bias", {channels}, Init::constant(0))),
      running_mean_(scope.statistic("running_mean", {channels}, Init::constant(0))),
      running_var_(scope.statistic("running_var", {channels}, Init::constant(1))) {}

Var BatchNorm::operator()(Context& ctx, const Var& x) const {
  return batch_norm(ctx, x, {weight_.var(), bias_.var(), running_mean_.var(), running_var_.var()});
}

Var Dropout::operator()(Context& ctx, const Var& x) const { return dropout(ctx, x, rate_, name_); }

Lookahead::Lookahead(const Scope& scope, int64_t width, int64_t context)
    : weight_(scope.weight("weight", {width, 1, context}, Init::uniform_for(context))) {}

Var Lookahead::operator()(Context& ctx, const Var& x) const { return lookahead(ctx, x, weight_.var()); }

}  // namespace ds
