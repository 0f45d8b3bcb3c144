#include "engine/ops/linear.h"

#include "engine/ops/checks.h"
#include "kernels/linear/linear.h"

namespace ds {

Var linear(Context& ctx, const Var& x, const Var& weight, const Var& bias) {
  ctx.require_local("linear", x, weight, bias);
  require_rank("linear", "the weight", weight.value(), 2);
  require_shape("linear", "the input", x.value(), {x.rows(), weight.cols()});
  if (bias.defined()) require_shape("linear", "the bias", bias.value(), {weight.rows()});

  const Tensor y = ctx.empty({x.rows(), weight.rows()});
  ctx.launch(kernels::LinearForward{
      .x = x.value(), .weight = weight.value(), .bias = bias.value(), .y = y, .cache = ctx.cache_for(weight)});
  return ctx.record(y, x.layout(), {x, weight, bias}, [x, weight, bias](Context& c, const Tensor& dy) {
    Stream& stream = c.stream();
    const Tensor dx = x.gradient().blank(stream);
    c.launch(kernels::LinearBackward{.x = x.value(),
                                     .weight = weight.value(),
                                     .dy = dy,
                                     .dx = dx,
                                     .dweight = weight.gradient().accumulator(stream),
                                     .dbias = bias.defined() ? bias.gradient().accumulator(stream) : Tensor()});
    x.gradient().add(stream, dx);
  });
}

}  // namespace ds
