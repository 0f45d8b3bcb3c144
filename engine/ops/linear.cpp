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

  const Tensor y = ctx.empty({x.rows(), weight.rows()});
  const Tensor input = weight.gradient().wanted() ? x.value() : Tensor();  // a frozen layer need not keep it
  const auto backward = [input, weight, bias, sink = x.gradient()](Context& c, const Tensor& dy) {
    Stream& stream = c.stream();
    const auto sum_of = [&](const Var& v) {
      return v.gradient().wanted() ? v.gradient().accumulator(stream) : Tensor();
    };
    const Tensor dx = sink.blank(stream);
    c.launch(kernels::LinearBackward{.precision = c.precision(),
                                     .x = input,
                                     .weight = weight.value(),
                                     .dy = dy,
                                     .dx = dx,
                                     .dweight = sum_of(weight),
                                     .dbias = sum_of(bias)});
    sink.add(stream, dx);
  };
  const Var product = ctx.record(y, x.layout(), {x, weight, bias}, backward);
  return fused_epilogue(ctx, "linear", product, then, [&](const kernels::EpilogueForward* rest) {
    ctx.launch(kernels::LinearForward{.precision = ctx.precision(),
                                      .x = x.value(),
                                      .weight = weight.value(),
                                      .bias = bias.value(),
                                      .y = y,
                                      .cache = ctx.cache_for(weight),
                                      .epilogue = rest});
  });
}

}  // namespace ds
