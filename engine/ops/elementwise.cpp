#include "engine/ops/elementwise.h"

#include "engine/core/op_check.h"
#include "engine/ops/checks.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {

void add_to_both(Stream& stream, const Gradient& a, const Gradient& b, const Tensor& term) {
  const auto adopts = [](const Gradient& gradient) { return gradient.wanted() && !gradient.sum().defined(); };
  Tensor for_a = term;
  if (adopts(a) && adopts(b)) {
    for_a = a.blank(stream);
    for_a.copy_from(stream, term);
  }
  a.add(stream, for_a);
  b.add(stream, term);
}

Var add(Context& ctx, const Var& a, const Var& b) {
  ctx.require_local("add", a, b);
  require_shape("add", "the second term", b.value(), a.shape());
  const Tensor y = ctx.empty(a.shape());
  ctx.launch(kernels::Add{.a = a.value(), .b = b.value(), .y = y});
  return ctx.record(y, a.layout(), {a, b}, [da = a.gradient(), db = b.gradient()](Context& c, const Tensor& dy) {
    add_to_both(c.stream(), da, db, dy);
  });
}

Var affine(Context& ctx, const Var& x, float scale, float shift) {
  ctx.require_local("affine", x);
  const Tensor y = ctx.empty(x.shape());
  ctx.launch(kernels::Affine{.scale = scale, .shift = shift, .x = x.value(), .y = y});
  return ctx.record(y, x.layout(), {x}, [scale, sink = x.gradient()](Context& c, const Tensor& dy) {
    const Tensor dx = sink.blank(c.stream());
    c.launch(kernels::Affine{.scale = scale, .shift = 0, .x = dy, .y = dx});
    sink.add(c.stream(), dx);
  });
}

Var tanh(Context& ctx, const Var& x, Storage storage) {
  ctx.require_local("tanh", x);
  offer_for_check(ctx, "tanh", tanh, x, storage);
  const Tensor y = ctx.empty(x.shape(), storage), narrow_y = ctx.empty_narrow_copy(y, storage);
  ctx.launch(kernels::TanhForward{.x = x.value(), .y = y, .narrow_y = narrow_y});
  const auto backward = [y, sink = x.gradient()](Context& c, const Tensor& dy) {
    const Tensor dx = sink.blank(c.stream());
    c.launch(kernels::TanhBackward{.y = y, .dy = dy, .dx = dx});
    sink.add(c.stream(), dx);
  };
  return ctx.record(y, x.layout(), {x}, backward).with_narrow_copy(narrow_y);
}

}  // namespace ds
