#include "engine/ops/transpose.h"

#include "engine/core/op_check.h"
#include "engine/ops/checks.h"
#include "kernels/transpose/transpose.h"

namespace ds {

Var transpose_rows(Context& ctx, const Var& x, int64_t outer, int64_t inner, Storage storage) {
  ctx.require_local("transpose_rows", x);
  require_shape("transpose_rows", "the input", x.value(), {x.rows(), element_count({outer, inner})});
  offer_for_check(ctx, "transpose_rows", transpose_rows, x, outer, inner, storage);
  const Tensor y = ctx.empty(x.shape(), storage), narrow_y = ctx.empty_narrow_copy(y, storage);
  ctx.launch(kernels::TransposeRows{.outer = outer, .inner = inner, .x = x.value(), .y = y, .narrow_y = narrow_y});
  const auto backward = [outer, inner, sink = x.gradient()](Context& c, const Tensor& dy) {
    const Tensor dx = sink.blank(c.stream());
    c.launch(kernels::TransposeRows{.outer = inner, .inner = outer, .x = dy, .y = dx});
    sink.add(c.stream(), dx);
  };
  return ctx.record(y, x.layout(), {x}, backward).with_narrow_copy(narrow_y);
}

}  // namespace ds
