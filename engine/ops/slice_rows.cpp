#include "engine/ops/slice_rows.h"

#include "engine/ops/checks.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {

Var slice_rows(Context& ctx, const Var& x, int64_t first, int64_t count) {
  ctx.require_local("slice_rows", x);
  require_rank("slice_rows", "the input", x.value(), 2);
  const auto part_of = [first, count](const Tensor& all) { return all.slice(first * all.cols(), {count, all.cols()}); };
  return ctx.record(part_of(x.value()), nullptr, {x}, [part_of, sink = x.gradient()](Context& c, const Tensor& dy) {
    c.launch(kernels::Accumulate{.x = dy, .y = part_of(sink.accumulator(c.stream()))});
  });
}

}  // namespace ds
