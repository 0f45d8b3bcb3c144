#include "engine/ops/positions.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/positions.h"

namespace ds {
namespace {

Var with_positions(Context& ctx, const Var& x, float scale, int32_t first_position, const Tensor& later_by,
                   Storage storage) {
  ctx.require_local("add_positions", x, Var(later_by));
  require_sequences("add_positions", x);
  if (x.cols() % 2 != 0) fail("add_positions: the width must be even, not {}", x.cols());
  const Tensor y = ctx.empty(x.shape(), storage), narrow_y = ctx.empty_narrow_copy(y, storage);
  ctx.launch(kernels::AddPositions{.scale = scale,
                                   .first_position = first_position,
                                   .layout = *x.layout(),
                                   .x = x.value(),
                                   .y = y,
                                   .narrow_y = narrow_y,
                                   .later_by = later_by});
  const auto backward = [scale, sink = x.gradient()](Context& c, const Tensor& dy) {
    const Tensor dx = sink.blank(c.stream());
    c.launch(kernels::Affine{.scale = scale, .shift = 0, .x = dy, .y = dx});
    sink.add(c.stream(), dx);
  };
  return ctx.record(y, x.layout(), {x}, backward).with_narrow_copy(narrow_y);
}

}  // namespace

Var add_positions(Context& ctx, const Var& x, float scale, int32_t first_position, Storage storage) {
  return with_positions(ctx, x, scale, first_position, {}, storage);
}

Var add_positions_from(Context& ctx, const Var& x, float scale, const Tensor& first_position, Storage storage) {
  require_shape("add_positions", "the position", first_position, {1});
  return with_positions(ctx, x, scale, 0, first_position, storage);
}

}  // namespace ds
