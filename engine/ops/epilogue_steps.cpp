#include "engine/ops/epilogue_steps.h"

#include "common/error.h"
#include "engine/ops/checks.h"

namespace ds {

EpilogueSteps::EpilogueSteps(const Context& ctx, std::string_view op, const Var& x, Gradient dbias,
                             const Epilogue& steps)
    : activation(steps.activation),
      scale(steps.scale),
      layout(x.layout()),
      to_x(x.gradient()),
      to_bias(std::move(dbias)),
      to_residual(steps.residual.gradient()) {
  ctx.require_local(op, x, steps.residual);
  if (steps.residual.defined()) {
    require_shape(op, "the residual", steps.residual.value(), x.shape());
    const bool narrows = steps.storage == Storage::narrow || steps.storage == Storage::factor;
    if (is_narrow(steps.residual.value().dtype()) || (narrows && !steps.norm.given()))
      fail("{}: a residual stream stays in f32", op);
  }
  const float asked = steps.dropout.rate;
  if (asked == 0) return;
  require_sequences("dropout", x);
  if (!(asked > 0 && asked < 1)) fail("dropout: the rate must be at least 0 and below 1, not {}", asked);
  if (!ctx.training()) return;
  if (std::ssize(ctx.sequence_keys()) != layout->count())
    fail("dropout: the batch has {} sequences but {} random keys", layout->count(), ctx.sequence_keys().size());
  rate = asked;
  layer_name = steps.dropout.layer_name;
}

void EpilogueSteps::backward(Context& ctx, const Tensor& u, const Tensor& dy) const {
  Stream& stream = ctx.stream();
  if (to_x.wanted()) {
    const Tensor dx = to_residual.wanted() || dy.dtype() != to_x.dtype() ? to_x.blank(stream) : dy;
    ctx.launch(kernels::EpilogueBackward{
        .rule = rule(ctx), .u = u, .dy = dy, .du = dx, .dbias = to_bias.accumulator_if_wanted(stream)});
    to_x.add(stream, dx);
  }
  to_residual.add(stream, dy);
}

}  // namespace ds
