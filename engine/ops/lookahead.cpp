#include "engine/ops/lookahead.h"

#include "engine/ops/checks.h"
#include "kernels/lookahead/lookahead.h"

namespace ds {

Var lookahead(Context& ctx, const Var& x, const Var& weight) {
  ctx.require_local("lookahead", x, weight);
  require_sequences("lookahead", x);
  require_rank("lookahead", "the weight", weight.value(), 3);
  require_shape("lookahead", "the weight", weight.value(), {x.cols(), 1, weight.cols()});

  const Tensor y = ctx.empty(x.shape());
  ctx.launch(kernels::LookaheadForward{.layout = *x.layout(), .x = x.value(), .weight = weight.value(), .y = y});
  return ctx.record(y, x.layout(), {x, weight}, [x, weight](Context& c, const Tensor& dy) {
    const Tensor dx = c.empty(x.shape());
    c.launch(kernels::LookaheadBackward{.layout = *x.layout(),
                                        .x = x.value(),
                                        .weight = weight.value(),
                                        .dy = dy,
                                        .dx = dx,
                                        .dweight = weight.gradient().accumulator(c.stream())});
    x.gradient().add(c.stream(), dx);
  });
}

}  // namespace ds
