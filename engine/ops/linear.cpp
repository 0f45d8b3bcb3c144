#include "engine/ops/linear.h"

#include "engine/ops/checks.h"
#include "kernels/linear/linear.h"

namespace ds {

Var linear(Context& ctx, const Var& x, const Var& weight, const Var& bias, const Epilogue& then) {
  ctx.require_local("linear", x, weight, bias);
  const bool one_tap = weight.shape().size() > 2 && weight.cols() == weight.shape()[1];
  if (!one_tap) require_rank("linear", "the weight", weight.value(), 2);
  require_shape("linear", "the input", x.value(), {x.rows(), weight.cols()});
  if (bias.defined()) require_shape("linear", "the bias", bias.value(), {weight.rows()});
  offer_for_check(ctx, "linear", linear, x, weight, bias, then);
  ctx.count_product(x.rows() * weight.value().size(), x, weight);

  // An epilogue's backward pass sums the bias's gradient.
  const bool ends_here = is_idle(ctx, then, weight.rows());
  const Tensor y = ctx.empty({x.rows(), weight.rows()}, storage_before(ctx, then, weight.rows()));
  const Tensor input = weight.gradient().wanted() ? x.factor() : Tensor();  // a frozen layer need not keep it
  const auto backward = [input, weight, to_bias = ends_here ? bias.gradient() : Gradient(), to_x = x.gradient()](
                            Context& c, const Tensor& dy) {
    Stream& stream = c.stream();
    const bool adds = to_x.sum().defined();
    const Tensor dx = adds ? to_x.sum() : to_x.blank(stream);
    c.launch(kernels::LinearBackward{.precision = c.precision(),
                                     .x = input,
                                     .weight = weight.factor(),
                                     .dy = dy,
                                     .dx = dx,
                                     .dweight = weight.gradient().accumulator_if_wanted(stream),
                                     .dbias = to_bias.accumulator_if_wanted(stream),
                                     .adds_to_dx = adds,
                                     .cache = c.cache_for(weight)});
    if (!adds) to_x.add(stream, dx);
  };
  const Var product = ctx.record(y, x.layout(), {x, weight, bias}, backward);
  return fused_epilogue(ctx, "linear", product, bias.gradient(), then, [&](const kernels::EpilogueForward* rest) {
    ctx.launch(kernels::LinearForward{.precision = ctx.precision(),
                                      .x = x.factor(),
                                      .weight = weight.factor(),
                                      .bias = is_narrow(y.dtype()) ? bias.factor() : bias.value(),
                                      .y = y,
                                      .cache = ctx.cache_for(weight),
                                      .bias_cache = ctx.cache_for(bias),
                                      .epilogue = rest});
  });
}

}  // namespace ds
