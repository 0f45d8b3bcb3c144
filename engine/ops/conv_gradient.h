#pragma once

#include "engine/core/context.h"

namespace ds {

// Makes `y` the result of a convolution whose gradients the kernel `Backward` gives. The bias may be undefined.
// adjust(arguments, dy) has the last word on that kernel's arguments.
template <class Backward, class Geometry, class Adjust = void (*)(Backward&, const Tensor&)>
Var record_convolution(
    Context& ctx, const Tensor& y, const LayoutPtr& layout, const Var& x, const Var& weight, const Var& bias,
    const Geometry& shape, const Adjust& adjust = [](Backward&, const Tensor&) {}) {
  ctx.count_product(y.size() * weight.cols(), x, weight);
  return ctx.record(y, layout, {x, weight, bias}, [=](Context& c, const Tensor& dy) {
    Stream& stream = c.stream();
    const Tensor dx = x.gradient().blank(stream);
    Backward args{.shape = shape,
                  .x_layout = *x.layout(),
                  .y_layout = *layout,
                  .x = x.value(),
                  .weight = weight.value(),
                  .dy = dy,
                  .dx = dx,
                  .dweight = weight.gradient().accumulator(stream),
                  .dbias = bias.defined() ? bias.gradient().accumulator(stream) : Tensor()};
    if constexpr (requires { args.precision; }) args.precision = c.precision();  // a depthwise one has no products
    adjust(args, dy);
    c.launch(args);
    x.gradient().add(stream, dx);
  });
}

}  // namespace ds
