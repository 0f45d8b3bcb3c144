#include "engine/ops/log_softmax.h"

#include "engine/ops/checks.h"
#include "kernels/log_softmax/log_softmax.h"

namespace ds {

Var log_softmax(Context& ctx, const Var& x) {
  ctx.require_local("log_softmax", x);
  require_rank("log_softmax", "the input", x.value(), 2);
  const Tensor y = ctx.empty(x.shape());
  ctx.launch(kernels::LogSoftmaxForward{.x = x.value(), .y = y});
  return ctx.record(y, x.layout(), {x}, [y, sink = x.gradient()](Context& c, const Tensor& dy) {
    const Tensor dx = sink.blank(c.stream());
    c.launch(kernels::LogSoftmaxBackward{.y = y, .dy = dy, .dx = dx});
    sink.add(c.stream(), dx);
  });
}

}  // namespace ds
