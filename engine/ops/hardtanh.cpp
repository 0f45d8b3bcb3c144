#include "engine/ops/hardtanh.h"

#include "common/error.h"
#include "engine/core/op_check.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {

Var hardtanh(Context& ctx, const Var& x, float low, float high) {
  ctx.require_local("hardtanh", x);
  if (!(low < high)) fail("hardtanh: the interval [{}, {}] is empty", low, high);
  offer_for_check(ctx, "hardtanh", hardtanh, x, low, high);
  const Tensor y = ctx.empty(x.shape(), x.value().dtype());
  ctx.launch(kernels::HardtanhForward{.low = low, .high = high, .x = x.value(), .y = y});
  return ctx.record(y, x.layout(), {x}, [y, low, high, sink = x.gradient()](Context& c, const Tensor& dy) {
    const Tensor dx = sink.blank(c.stream());
    c.launch(kernels::HardtanhBackward{.low = low, .high = high, .y = y, .dy = dy, .dx = dx});
    sink.add(c.stream(), dx);
  });
}

}  // namespace ds
