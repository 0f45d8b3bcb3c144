#include "engine/ops/group_norm.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "engine/ops/fused_activation.h"
#include "kernels/group_norm/group_norm.h"

namespace ds {

GroupNormRule stand_in(StandIns& make, const GroupNormRule& norm) {
  return {make.like(norm.weight), make.like(norm.bias), stand_in(make, norm.groups), stand_in(make, norm.activation),
          norm.spans};
}

namespace {

// If there is a `source`, it is yet to fill x.
Var run_group_norm(Context& ctx, const Var& x, const GroupNormRule& norm, Overwrite overwrite,
                   const kernels::Conv1dForward* source) {
  ctx.require_local("group_norm", x, norm.weight, norm.bias);
  require_sequences("group_norm", x);
  require_shape("group_norm", "the weight", norm.weight.value(), {x.cols()});
  require_shape("group_norm", "the bias", norm.bias.value(), {x.cols()});
  if (norm.groups < 1 || x.cols() % norm.groups != 0)
    fail("group_norm: {} channels do not divide into {} groups", x.cols(), norm.groups);
  const LayoutPtr spans = norm.spans ? norm.spans : x.layout();
  require_shape("group_norm", "the input", x.value(), {spans->total(), x.cols()});

  const std::vector<Var> inputs = {x, norm.weight, norm.bias};
  const Tensor y =
      overwrite == Overwrite::allowed && !ctx.tracks(inputs) ? x.value() : ctx.empty(x.shape(), x.value().dtype());
  const Tensor moments = ctx.empty({spans->count(), 2 * x.cols()});
  const Activation fused = fuses_activations(ctx) || source != nullptr ? norm.activation : Activation::none;
  ctx.launch(kernels::GroupNormForward{.groups = norm.groups,
                                       .layout = *spans,
                                       .x = x.value(),
                                       .weight = norm.weight.value(),
                                       .bias = norm.bias.value(),
                                       .moments = moments,
                                       .y = y,
                                       .activation = fused,
                                       .source = source});
  const Var result = ctx.record(y, x.layout(), inputs, [=](Context& c, const Tensor& dy) {
    c.launch(kernels::GroupNormBackward{.groups = norm.groups,
                                        .layout = *spans,
                                        .x = x.value(),
                                        .weight = norm.weight.value(),
                                        .bias = norm.bias.value(),
                                        .moments = moments,
                                        .gradient = dy,
                                        .dweight = norm.weight.gradient().accumulator(c.stream()),
                                        .dbias = norm.bias.gradient().accumulator(c.stream()),
                                        .activation = fused});
    x.gradient().add(c.stream(), dy);
  });
  return fused == norm.activation ? result : activate_in_place(ctx, result, norm.activation);
}

}  // namespace

Var group_norm(Context& ctx, const Var& x, const GroupNormRule& norm, Overwrite overwrite) {
  offer_for_check(ctx, "group_norm", group_norm, x, norm, overwrite);
  return run_group_norm(ctx, x, norm, overwrite, nullptr);
}

Var conv1d_group_norm(Context& ctx, const Var& x, const Var& weight, const Var& bias, const Conv1dShape& shape,
                      const GroupNormRule& norm, Storage storage) {
  const bool fuses = ctx.stream().device().is_cuda() ||
                     (kernels::suits_cpu_group_norm(shape) && !norm.spans && x.storage() == Storage::wide);
  if (!fuses || ctx.tracks({x, weight, bias, norm.weight, norm.bias})) {
    const Epilogue then{.storage = storage == Storage::factor ? Storage::narrow : storage};
    return group_norm(ctx, conv1d(ctx, x, weight, bias, shape, then), norm, Overwrite::allowed);
  }
  const LayoutPtr layout = checked_conv1d_layout(ctx, x, weight, bias, shape);
  offer_for_check(ctx, "conv1d_group_norm", conv1d_group_norm, x, weight, bias, shape, norm, storage);
  const Tensor y = ctx.empty({layout->total(), shape.out_channels}, storage);
  ctx.count_product(y.size() * weight.cols(), x, weight);
  const kernels::Conv1dForward source = conv1d_arguments(ctx, x, weight, bias, shape, *layout, y);
  return run_group_norm(ctx, Var(y, layout), norm, Overwrite::allowed, &source);
}

}  // namespace ds
