#include "engine/ops/bias.h"

#include "engine/ops/checks.h"
#include "kernels/bias/bias.h"

namespace ds {

Var add_bias(Context& ctx, const Var& x, const Var& bias) {
  ctx.require_local("add_bias", x, bias);
  require_shape("add_bias", "the input", x.value(), {x.rows(), bias.value().size()});
  const Tensor y = ctx.empty(x.shape());
  ctx.launch(kernels::BiasForward{.x = x.value(), .bias = bias.value(), .y = y});
  return ctx.record(y, x.layout(), {x, bias},
                    [dx = x.gradient(), dbias = bias.gradient()](Context& c, const Tensor& dy) {
                      if (dbias.wanted())
                        c.launch(kernels::BiasBackward{.dy = dy, .dbias = dbias.accumulator(c.stream())});
                      dx.add(c.stream(), dy);
                    });
}

}  // namespace ds
