#include "engine/ops/resize_sequences.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/resize_sequences/resize_sequences.h"

namespace ds {

Var resize_sequences(Context& ctx, const Var& x, const LayoutPtr& layout) {
  ctx.require_local("resize_sequences", x);
  require_sequences("resize_sequences", x);
  if (layout->count() != x.layout()->count())
    fail("resize_sequences: {} lengths were given for {} sequences", layout->count(), x.layout()->count());
  const Tensor y = ctx.empty({layout->total(), x.cols()}, x.value().dtype());
  ctx.launch(kernels::ResizeSequences{.x_layout = *x.layout(), .y_layout = *layout, .x = x.value(), .y = y});
  return ctx.record(y, layout, {x}, [layout, before = x.layout(), sink = x.gradient()](Context& c, const Tensor& dy) {
    const Tensor dx = sink.blank(c.stream());
    c.launch(kernels::ResizeSequences{.x_layout = *layout, .y_layout = *before, .x = dy, .y = dx});
    sink.add(c.stream(), dx);
  });
}

}  // namespace ds
