#include "engine/ops/epilogue.h"

#include <utility>

#include "engine/ops/checks.h"
#include "engine/ops/epilogue_steps.h"
#include "kernels/linear/linear.h"

namespace ds {
namespace {

using LaunchEpilogue = std::function<void(const kernels::EpilogueForward*)>;

bool computes_nothing(const Context& ctx, const Epilogue& steps) {
  return steps.activation == Activation::none && steps.scale == 1 && (steps.dropout.rate == 0 || !ctx.training()) &&
         !steps.residual.defined() && !steps.norm.given();
}

bool serves_as(const Context& ctx, const Var& x, Storage wanted) {
  if (x.storage() == Storage::both) return true;
  if (wanted == Storage::both && is_narrow(ctx.type_for(Storage::narrow, x.cols()))) return false;
  return x.value().dtype() == ctx.type_for(wanted, x.cols());
}

Var run_epilogue(Context& ctx, std::string_view op, const Var& x, const Gradient& dbias, const Epilogue& steps,
                 Overwrite overwrite, const LaunchEpilogue& launch) {
  if (steps.norm.given()) {
    launch(nullptr);
    return norm_epilogue(ctx, op, x, dbias, steps, overwrite);
  }
  EpilogueSteps kept(ctx, op, x, dbias, steps);
  if (computes_nothing(ctx, steps) && serves_as(ctx, x, steps.storage)) {
    launch(nullptr);
    return x;
  }

  // Where a ReLU's result is positive the element was neither cut off nor dropped. Its backward pass then needs only
  // that result, which the next layer keeps anyway.
  const bool result_tells = kept.activation == Activation::relu && kept.scale > 0 && !steps.residual.defined();
  const bool keeps_x = kept.activation != Activation::none && !result_tells && ctx.tracks({x});
  const DType type = ctx.type_for(steps.storage, x.cols());
  const Tensor y =
      overwrite == Overwrite::allowed && !keeps_x && type == x.value().dtype() ? x.value() : ctx.empty(x.shape(), type);
  const Tensor narrow_y = ctx.empty_narrow_copy(y, steps.storage);
  const kernels::EpilogueForward arguments{
      .rule = kept.rule(ctx), .x = x.value(), .residual = steps.residual.value(), .y = y, .narrow_y = narrow_y};
  launch(&arguments);
  if (result_tells) kept.scale /= 1 - std::exchange(kept.rate, 0);

  const Tensor u = result_tells ? y : keeps_x ? x.value() : Tensor();
  const auto backward = [kept, u](Context& c, const Tensor& dy) { kept.backward(c, u, dy); };
  return ctx.record(y, x.layout(), {x, steps.residual}, backward).with_narrow_copy(narrow_y);
}

Var lone_epilogue(Context& ctx, std::string_view op, const Var& x, const Epilogue& steps,
                  Overwrite overwrite = Overwrite::no) {
  if (!computes_nothing(ctx, steps) || !serves_as(ctx, x, steps.storage))
    offer_for_check(ctx, op, epilogue, x, steps, overwrite);
  return run_epilogue(ctx, op, x, {}, steps, overwrite, [&](const kernels::EpilogueForward* arguments) {
    if (arguments != nullptr) ctx.launch(*arguments);
  });
}

Var activate(Context& ctx, std::string_view op, const Var& x, Activation activation,
             Overwrite overwrite = Overwrite::no) {
  return lone_epilogue(ctx, op, x, {.activation = activation, .storage = x.storage()}, overwrite);
}

}  // namespace

Epilogue stand_in(StandIns& make, const Epilogue& steps) {
  return {.activation = stand_in(make, steps.activation),
          .dropout = {stand_in(make, steps.dropout.rate), steps.dropout.layer_name},
          .scale = stand_in(make, steps.scale),
          .residual = make.like(steps.residual),
          .norm = {make.like(steps.norm.weight), make.like(steps.norm.bias),
                   steps.norm.input != nullptr ? make.place_for_result() : nullptr},
          .storage = stand_in(make, steps.storage)};
}

Var epilogue(Context& ctx, const Var& x, const Epilogue& steps, Overwrite overwrite) {
  return lone_epilogue(ctx, "epilogue", x, steps, overwrite);
}

Var relu(Context& ctx, const Var& x) { return activate(ctx, "relu", x, Activation::relu); }

Var gelu(Context& ctx, const Var& x, Overwrite overwrite) {
  return activate(ctx, "gelu", x, Activation::gelu, overwrite);
}

Var silu(Context& ctx, const Var& x) { return activate(ctx, "silu", x, Activation::silu); }

Var dropout(Context& ctx, const Var& x, float rate, std::string_view layer_name) {
  require_sequences("dropout", x);
  return lone_epilogue(ctx, "dropout", x, {.dropout = {rate, layer_name}, .storage = x.storage()});
}

Var add_bias(Context& ctx, const Var& x, const Var& bias) {
  ctx.require_local("add_bias", x, bias);
  require_shape("add_bias", "the input", x.value(), {x.rows(), bias.value().size()});
  offer_for_check(ctx, "add_bias", add_bias, x, bias);
  const Tensor y = ctx.empty(x.shape(), x.value().dtype());
  ctx.launch(kernels::EpilogueForward{.x = x.value(), .bias = bias.value().reshape({x.cols()}), .y = y});
  return ctx.record(y, x.layout(), {x, bias},
                    [dx = x.gradient(), dbias = bias.gradient()](Context& c, const Tensor& dy) {
                      if (dbias.wanted())
                        c.launch(kernels::LinearBackward{.dy = dy, .dbias = dbias.accumulator(c.stream())});
                      dx.add(c.stream(), dy);
                    });
}

bool is_idle(const Context& ctx, const Epilogue& steps, int64_t width) {
  return computes_nothing(ctx, steps) &&
         (steps.storage != Storage::both || !is_narrow(ctx.type_for(Storage::narrow, width)));
}

Storage storage_before(const Context& ctx, const Epilogue& steps, int64_t width) {
  const bool same = is_idle(ctx, steps, width) || (steps.storage == Storage::factor && !steps.norm.given());
  return same ? steps.storage : Storage::narrow;
}

Var fused_epilogue(Context& ctx, std::string_view op, const Var& x, const Gradient& dbias, const Epilogue& steps,
                   const LaunchEpilogue& launch) {
  return run_epilogue(ctx, op, x, dbias, steps, Overwrite::allowed, launch);
}

}  // namespace ds
