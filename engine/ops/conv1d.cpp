#include "engine/ops/conv1d.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "engine/ops/conv_gradient.h"
#include "kernels/weight_norm/weight_norm.h"

namespace ds {

LayoutPtr checked_conv1d_layout(const Context& ctx, const Var& x, const Var& weight, const Var& bias,
                                const Conv1dShape& shape) {
  ctx.require_local("conv1d", x, weight, bias);
  require_sequences("conv1d", x);
  if (shape.kernel < 1 || shape.stride < 1 || shape.pad_before < 0 || shape.pad_after < 0) {
    fail("conv1d: a kernel of {}, a stride of {} and padding of {} and {} are not possible", shape.kernel, shape.stride,
         shape.pad_before, shape.pad_after);
  }
  if (shape.groups < 1 || shape.in_channels % shape.groups != 0 || shape.out_channels % shape.groups != 0) {
    fail("conv1d: {} input and {} output channels do not divide into {} groups", shape.in_channels, shape.out_channels,
         shape.groups);
  }
  require_shape("conv1d", "the input", x.value(), {x.rows(), shape.in_channels});
  require_shape("conv1d", "the weight", weight.value(), {shape.out_channels, shape.group_inputs(), shape.kernel});
  if (bias.defined()) require_shape("conv1d", "the bias", bias.value(), {shape.out_channels});

  std::vector<int32_t> lengths(x.layout()->count());
  for (int32_t s = 0; s < x.layout()->count(); ++s) lengths[s] = shape.output_frames(x.layout()->length(s));
  return make_layout(std::move(lengths));
}

kernels::Conv1dForward conv1d_arguments(const Context& ctx, const Var& x, const Var& weight, const Var& bias,
                                        const Conv1dShape& shape, const Layout& layout, const Tensor& y) {
  return {.precision = ctx.precision(),
          .shape = shape,
          .x_layout = *x.layout(),
          .y_layout = layout,
          .x = x.value(),
          .weight = weight.value(),
          .bias = bias.value(),
          .y = y,
          .cache = ctx.cache_for(weight)};
}

Var conv1d(Context& ctx, const Var& x, const Var& weight, const Var& bias, const Conv1dShape& shape,
           const Epilogue& then) {
  const LayoutPtr layout = checked_conv1d_layout(ctx, x, weight, bias, shape);
  offer_for_check(ctx, "conv1d", conv1d, x, weight, bias, shape, then);
  // An epilogue's backward pass sums the bias's gradient.
  const bool ends_here = is_idle(ctx, then, shape.out_channels);
  const Tensor y = ctx.empty({layout->total(), shape.out_channels}, storage_before(ctx, then, shape.out_channels));
  const Var product = record_convolution<kernels::Conv1dBackward>(
      ctx, y, layout, x, weight, bias, shape, [ends_here](kernels::Conv1dBackward& arguments, const Tensor& /*dy*/) {
        if (!ends_here) arguments.dbias = {};
      });
  return fused_epilogue(ctx, "conv1d", product, bias.gradient(), then, [&](const kernels::EpilogueForward* rest) {
    kernels::Conv1dForward arguments = conv1d_arguments(ctx, x, weight, bias, shape, *layout, y);
    arguments.epilogue = rest;
    ctx.launch(arguments);
  });
}

Var weight_norm(Context& ctx, const Var& direction, const Var& lengths) {
  ctx.require_local("weight_norm", direction, lengths);
  require_rank("weight_norm", "the direction", direction.value(), 3);
  const int64_t taps = direction.shape()[2];
  require_shape("weight_norm", "the lengths", lengths.value(), {1, 1, taps});

  const Tensor v = direction.value().reshape({direction.value().size() / taps, taps});
  const Tensor norms = ctx.empty({taps}), w = ctx.empty(direction.shape());
  ctx.launch(kernels::WeightNormForward{.v = v, .g = lengths.value(), .norms = norms, .w = w.reshape(v.shape())});
  const Var weight = ctx.record(w, nullptr, {direction, lengths}, [=](Context& c, const Tensor& dw) {
    c.launch(kernels::WeightNormBackward{.v = v,
                                         .g = lengths.value(),
                                         .norms = norms,
                                         .dw = dw.reshape(v.shape()),
                                         .dv = direction.gradient().accumulator(c.stream()).reshape(v.shape()),
                                         .dg = lengths.gradient().accumulator(c.stream())});
  });
  // The direction has no packed form of its own, so its cache can hold that of the result.
  return Var(w, nullptr, weight.gradient(), direction.cache());
}

}  // namespace ds
