#include "engine/ops/layer_norm.h"

#include "engine/ops/checks.h"
#include "engine/ops/elementwise.h"
#include "kernels/layer_norm/layer_norm.h"

namespace ds {

Var layer_norm(Context& ctx, const Var& x, const Var& weight, const Var& bias, const Var& residual) {
  ctx.require_local("layer_norm", x, weight, bias, residual);
  require_rank("layer_norm", "the input", x.value(), 2);
  require_shape("layer_norm", "the weight", weight.value(), {x.cols()});
  require_shape("layer_norm", "the bias", bias.value(), {x.cols()});
  if (residual.defined()) require_shape("layer_norm", "the residual", residual.value(), x.shape());

  const std::vector<Var> inputs = {x, weight, bias, residual};
  const bool tracked = ctx.tracks(inputs);
  const Tensor y = ctx.empty(x.shape());
  const Tensor normalized = tracked ? ctx.empty(x.shape()) : Tensor();
  const Tensor inverse_deviation = tracked ? ctx.empty({x.rows()}) : Tensor();
  ctx.launch(kernels::LayerNormForward{.x = x.value(),
                                       .residual = residual.value(),
                                       .weight = weight.value(),
                                       .bias = bias.value(),
                                       .y = y,
                                       .normalized = normalized,
                                       .inverse_deviation = inverse_deviation});
  const Gradient &x_sink = x.gradient(), &residual_sink = residual.gradient();
  return ctx.record(y, x.layout(), inputs, [=](Context& c, const Tensor& dy) {
    const Tensor dx = c.empty(dy.shape());
    c.launch(kernels::LayerNormBackward{.normalized = normalized,
                                        .inverse_deviation = inverse_deviation,
                                        .weight = weight.value(),
                                        .dy = dy,
                                        .dx = dx,
                                        .dweight = weight.gradient().accumulator(c.stream()),
                                        .dbias = bias.gradient().accumulator(c.stream())});
    add_to_both(c.stream(), x_sink, residual_sink, dx);
  });
}

}  // namespace ds
