#include "engine/ops/depthwise_conv.h"

#include "common/error.h"
#include "engine/core/op_check.h"
#include "engine/ops/checks.h"
#include "engine/ops/conv_axis.h"
#include "engine/ops/conv_gradient.h"

namespace ds {

Var depthwise_conv(Context& ctx, const Var& x, const Var& weight, const Var& bias, const DepthwiseShape& shape) {
  constexpr std::string_view kOp = "depthwise_conv";
  ctx.require_local(kOp, x, weight, bias);
  require_sequences(kOp, x);
  require_possible(kOp, shape.time);
  require_possible(kOp, shape.freq);
  if (shape.out_bins() < 1 || shape.channels < 1) {
    fail("{}: {} kernels of {} bins leave nothing of {} bins", kOp, shape.channels, shape.freq.kernel, shape.in_bins);
  }
  Shape filters = {shape.channels, 1, shape.time.kernel};
  if (shape.freq.kernel > 1 || weight.shape().size() > 3) filters.push_back(shape.freq.kernel);
  require_shape(kOp, "the weight", weight.value(), filters);
  require_shape(kOp, "the input", x.value(), {x.rows(), int64_t{shape.in_bins} * shape.channels});
  if (bias.defined()) require_shape(kOp, "the bias", bias.value(), {shape.channels});
  offer_for_check(ctx, kOp, depthwise_conv, x, weight, bias, shape);

  const LayoutPtr layout = convolved_layout(*x.layout(), shape.time);
  const Tensor y = ctx.empty({layout->total(), int64_t{shape.out_bins()} * shape.channels}, x.storage());
  ctx.launch(kernels::DepthwiseConvForward{.shape = shape,
                                           .x_layout = *x.layout(),
                                           .y_layout = *layout,
                                           .x = x.value(),
                                           .weight = weight.value(),
                                           .bias = bias.value(),
                                           .y = y});
  return record_convolution<kernels::DepthwiseConvBackward>(ctx, y, layout, x, weight, bias, shape);
}

}  // namespace ds
