#include "engine/ops/layer_norm.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "engine/ops/epilogue_steps.h"
#include "kernels/layer_norm/layer_norm.h"

namespace ds {
namespace {

// The backward pass of a norm and of the steps before it, which is one kernel.
struct NormBackward {
  EpilogueSteps steps;
  Var weight, bias;
  Tensor normalized, inverse_deviation;
  Gradient of_input;  // what has reached the norm's input by other ways

  void operator()(Context& ctx, const Tensor& dy) const {
    Stream& stream = ctx.stream();
    const kernels::EpilogueRule rule = steps.rule(ctx);
    Tensor ds = of_input.take();
    // With no steps, x itself is the input, and the kernel can add to the gradient that x has so far.
    const bool adds_to_x = !ds.defined() && rule.does_nothing() && !steps.to_residual.wanted() &&
                           !steps.to_bias.wanted() && steps.to_x.sum().defined();
    if (adds_to_x) ds = steps.to_x.sum();
    const bool adds = ds.defined();
    const Tensor dx = adds_to_x ? Tensor() : steps.to_x.blank(stream);
    if (!adds && (steps.to_residual.wanted() || !dx.defined())) ds = ctx.empty(dy.shape());
    ctx.launch(kernels::LayerNormBackward{.rule = rule,
                                          .normalized = normalized,
                                          .inverse_deviation = inverse_deviation,
                                          .weight = weight.value(),
                                          .dy = dy,
                                          .ds = ds,
                                          .dx = dx,
                                          .adds_to_ds = adds,
                                          .dweight = weight.gradient().accumulator(stream),
                                          .dbias = bias.gradient().accumulator(stream),
                                          .dx_sums = steps.to_bias.accumulator_if_wanted(stream)});
    if (dx.defined()) steps.to_x.add(stream, dx);
    steps.to_residual.add(stream, ds);
  }
};

}  // namespace

Var norm_epilogue(Context& ctx, std::string_view op, const Var& x, const Gradient& dbias, const Epilogue& steps,
                  Overwrite overwrite) {
  const NormRule& norm = steps.norm;
  NormBackward backward{EpilogueSteps(ctx, op, x, dbias, steps), norm.weight, norm.bias};
  ctx.require_local(op, norm.weight, norm.bias);
  require_rank(op, "the input", x.value(), 2);
  require_shape(op, "the norm's weight", norm.weight.value(), {x.cols()});
  require_shape(op, "the norm's bias", norm.bias.value(), {x.cols()});
  if (steps.activation != Activation::none) fail("{}: a norm cannot follow an activation in one kernel", op);

  const std::vector<Var> inputs = {x, norm.weight, norm.bias, steps.residual};
  if (ctx.tracks(inputs)) {
    backward.normalized = ctx.empty(x.shape(), Storage::factor);
    backward.inverse_deviation = ctx.empty({x.rows()});
  }
  Tensor s;
  if (norm.input != nullptr)
    s = overwrite == Overwrite::allowed && x.storage() == Storage::wide ? x.value() : ctx.empty(x.shape());
  const Tensor y = ctx.empty(x.shape(), steps.storage), narrow_y = ctx.empty_narrow_copy(y, steps.storage);
  ctx.launch(kernels::LayerNormForward{.rule = backward.steps.rule(ctx),
                                       .x = x.value(),
                                       .residual = steps.residual.value(),
                                       .weight = norm.weight.value(),
                                       .bias = norm.bias.value(),
                                       .s = s,
                                       .y = y,
                                       .narrow_y = narrow_y,
                                       .normalized = backward.normalized,
                                       .inverse_deviation = backward.inverse_deviation});
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the caller's x may be the Var that is set next
  const LayoutPtr layout = x.layout();
  if (norm.input != nullptr) {
    // The norm's backward pass takes this gradient with it, so this one runs only if y has none.
    *norm.input = ctx.record(s, layout, {x, steps.residual},
                             [kept = backward.steps](Context& c, const Tensor& ds) { kept.backward(c, {}, ds); });
    backward.of_input = norm.input->gradient();
  }
  return ctx.record(y, layout, inputs, backward).with_narrow_copy(narrow_y);
}

Var layer_norm(Context& ctx, const Var& x, const Var& weight, const Var& bias, Storage storage) {
  offer_for_check(ctx, "layer_norm", layer_norm, x, weight, bias, storage);
  return norm_epilogue(ctx, "layer_norm", x, {}, {.norm = {weight, bias}, .storage = storage}, Overwrite::no);
}

}  // namespace ds
