#include "engine/ops/linear.h"

#include "engine/ops/checks.h"
#include "engine/ops/dropout.h"
#include "kernels/dropout/dropout.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/linear/linear.h"

namespace ds {

Var linear(Context& ctx, const Var& x, const Var& weight, const Var& bias) {
  ctx.require_local("linear", x, weight, bias);
  const bool one_tap = weight.shape().size() > 2 && weight.cols() == weight.shape()[1];
  if (!one_tap) require_rank("linear", "the weight", weight.value(), 2);
  require_shape("linear", "the input", x.value(), {x.rows(), weight.cols()});
  if (bias.defined()) require_shape("linear", "the bias", bias.value(), {weight.rows()});

  const Tensor y = ctx.empty({x.rows(), weight.rows()});
  ctx.launch(kernels::LinearForward{
      .x = x.value(), .weight = weight.value(), .bias = bias.value(), .y = y, .cache = ctx.cache_for(weight)});
  const Tensor input = weight.gradient().wanted() ? x.value() : Tensor();  // a frozen layer need not keep it
  return ctx.record(y, x.layout(), {x, weight, bias}, [=, sink = x.gradient()](Context& c, const Tensor& dy) {
    Stream& stream = c.stream();
    const auto sum_of = [&](const Var& v) {
      return v.gradient().wanted() ? v.gradient().accumulator(stream) : Tensor();
    };
    const Tensor dx = sink.blank(stream);
    c.launch(kernels::LinearBackward{
        .x = input, .weight = weight.value(), .dy = dy, .dx = dx, .dweight = sum_of(weight), .dbias = sum_of(bias)});
    sink.add(stream, dx);
  });
}

// The product is changed in place, which is safe because linear() does not keep it. Where the result is positive the
// element was neither cut off nor dropped, so the backward pass needs no mask.
Var linear_relu(Context& ctx, const Var& x, const Var& weight, const Var& bias, float dropout_rate,
                std::string_view dropout_name) {
  const Var product = linear(ctx, x, weight, bias);
  const Tensor& y = product.value();
  const auto keys = dropout_rate == 0 ? std::vector<uint64_t>() : dropout_keys(ctx, x, dropout_rate, dropout_name);
  if (keys.empty()) {
    ctx.launch(kernels::ReluForward{.x = y, .y = y});
  } else {
    ctx.launch(
        kernels::Dropout{.rate = dropout_rate, .layout = *x.layout(), .keys = keys, .x = y, .y = y, .rectify = true});
  }
  return ctx.record(y, x.layout(), {product}, [=, sink = product.gradient()](Context& c, const Tensor& dy) {
    c.launch(kernels::ReluBackward{.scale = 1 / (1 - dropout_rate), .y = y, .gradient = dy});
    sink.add(c.stream(), dy);
  });
}

}  // namespace ds
