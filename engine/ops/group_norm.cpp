#include "engine/ops/group_norm.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/group_norm/group_norm.h"

namespace ds {

Var group_norm(Context& ctx, const Var& x, const Var& weight, const Var& bias, int32_t groups, Overwrite overwrite) {
  ctx.require_local("group_norm", x, weight, bias);
  require_sequences("group_norm", x);
  require_shape("group_norm", "the weight", weight.value(), {x.cols()});
  require_shape("group_norm", "the bias", bias.value(), {x.cols()});
  if (groups < 1 || x.cols() % groups != 0)
    fail("group_norm: {} channels do not divide into {} groups", x.cols(), groups);

  const std::vector<Var> inputs = {x, weight, bias};
  const Tensor y = overwrite == Overwrite::allowed && !ctx.tracks(inputs) ? x.value() : ctx.empty(x.shape());
  const Tensor moments = ctx.empty({x.layout()->count(), 2 * x.cols()});
  ctx.launch(kernels::GroupNormForward{.groups = groups,
                                       .layout = *x.layout(),
                                       .x = x.value(),
                                       .weight = weight.value(),
                                       .bias = bias.value(),
                                       .moments = moments,
                                       .y = y});
  return ctx.record(y, x.layout(), inputs, [=](Context& c, const Tensor& dy) {
    c.launch(kernels::GroupNormBackward{.groups = groups,
                                        .layout = *x.layout(),
                                        .x = x.value(),
                                        .weight = weight.value(),
                                        .moments = moments,
                                        .gradient = dy,
                                        .dweight = weight.gradient().accumulator(c.stream()),
                                        .dbias = bias.gradient().accumulator(c.stream())});
    x.gradient().add(c.stream(), dy);
  });
}

}  // namespace ds
