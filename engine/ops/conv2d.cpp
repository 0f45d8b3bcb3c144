#include "engine/ops/conv2d.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "engine/ops/conv_axis.h"
#include "engine/ops/conv_gradient.h"
#include "engine/ops/fused_activation.h"

namespace ds {
namespace {

void require_valid(const ConvShape& shape) {
  for (const ConvAxis& axis : {shape.freq, shape.time}) require_possible("conv2d", axis);
  if (shape.out_bins() < 1 || shape.out_channels < 1) {
    fail("conv2d: {} kernels of {} bins leave nothing of {} bins", shape.out_channels, shape.freq.kernel,
         shape.in_bins);
  }
}

}  // namespace

Var conv2d(Context& ctx, const Var& x, const Var& weight, const Var& bias, const ConvShape& shape, Storage storage,
           Activation activation) {
  ctx.require_local("conv2d", x, weight, bias);
  require_sequences("conv2d", x);
  require_valid(shape);
  require_shape("conv2d", "the input", x.value(), {x.rows(), int64_t{shape.in_bins} * shape.in_channels});
  require_shape("conv2d", "the weight", weight.value(),
                {shape.out_channels, shape.in_channels, shape.freq.kernel, shape.time.kernel});
  require_shape("conv2d", "the bias", bias.value(), {shape.out_channels});
  offer_for_check(ctx, "conv2d", conv2d, x, weight, bias, shape, storage, activation);

  const LayoutPtr layout = convolved_layout(*x.layout(), shape.time);
  const Tensor y = ctx.empty({layout->total(), int64_t{shape.out_bins()} * shape.out_channels}, storage);
  const bool relu = activation == Activation::relu && fuses_activations(ctx);
  ctx.launch(kernels::Conv2dForward{.precision = ctx.precision(),
                                    .shape = shape,
                                    .x_layout = *x.layout(),
                                    .y_layout = *layout,
                                    .x = x.value(),
                                    .weight = weight.value(),
                                    .bias = bias.value(),
                                    .y = y,
                                    .cache = ctx.cache_for(weight),
                                    .relu = relu});
  const auto with_relu = [rectified = relu ? y : Tensor()](kernels::Conv2dBackward& arguments, const Tensor& dy) {
    arguments.rectified = rectified;
    arguments.scratch = dy;
  };
  const Var result = record_convolution<kernels::Conv2dBackward>(ctx, y, layout, x, weight, bias, shape, with_relu);
  return relu ? result : activate_in_place(ctx, result, activation);
}

}  // namespace ds
