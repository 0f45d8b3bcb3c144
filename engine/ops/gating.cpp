#include "engine/ops/gating.h"

#include "common/error.h"
#include "engine/core/op_check.h"
#include "engine/ops/checks.h"
#include "kernels/gating/gating.h"

namespace ds {

Var glu(Context& ctx, const Var& x) {
  ctx.require_local("glu", x);
  require_rank("glu", "the input", x.value(), 2);
  if (x.cols() % 2 != 0) fail("glu: the width must be even, not {}", x.cols());
  offer_for_check(ctx, "glu", glu, x);
  const Tensor y = ctx.empty({x.rows(), x.cols() / 2}, x.storage());
  ctx.launch(kernels::GluForward{.x = x.value(), .y = y});
  return ctx.record(y, x.layout(), {x}, [x](Context& c, const Tensor& dy) {
    const Tensor dx = x.gradient().blank(c.stream());
    c.launch(kernels::GluBackward{.x = x.value(), .dy = dy, .dx = dx});
    x.gradient().add(c.stream(), dx);
  });
}

}  // namespace ds
