#include "engine/ops/frame_pool.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "engine/ops/conv_axis.h"
#include "kernels/frame_pool/frame_pool.h"

namespace ds {
namespace {

Var frame_moments(Context& ctx, std::string_view op, const Var& x, int64_t moments) {
  ctx.require_local(op, x);
  require_sequences(op, x);
  if (ctx.tracks({x})) fail("{}: it has no backward pass", op);
  const Tensor y = ctx.empty({x.layout()->count(), moments * x.cols()});
  ctx.launch(kernels::FrameMoments{.layout = *x.layout(), .x = x.value(), .y = y});
  return Var(y);
}

}  // namespace

Var frame_max(Context& ctx, const Var& x, int32_t size, PoolOf what) {
  ctx.require_local("frame_max", x);
  require_sequences("frame_max", x);
  if (size < 1) fail("frame_max: the size must be positive, not {}", size);
  const bool of_magnitudes = what == PoolOf::magnitudes;
  const LayoutPtr layout = convolved_layout(*x.layout(), {.kernel = size, .stride = size});
  const Tensor y = ctx.empty({layout->total(), x.cols()}, x.value().dtype());
  ctx.launch(kernels::FrameMaxForward{.size = size,
                                      .of_magnitudes = of_magnitudes,
                                      .x_layout = *x.layout(),
                                      .y_layout = *layout,
                                      .x = x.value(),
                                      .y = y});
  return ctx.record(y, layout, {x}, [=](Context& c, const Tensor& dy) {
    const Tensor dx = x.gradient().blank(c.stream());
    c.launch(kernels::FrameMaxBackward{.size = size,
                                       .of_magnitudes = of_magnitudes,
                                       .x_layout = *x.layout(),
                                       .y_layout = *layout,
                                       .x = x.value(),
                                       .dy = dy,
                                       .dx = dx});
    x.gradient().add(c.stream(), dx);
  });
}

Var frame_means(Context& ctx, const Var& x) { return frame_moments(ctx, "frame_means", x, 1); }

Var frame_means_and_deviations(Context& ctx, const Var& x) {
  return frame_moments(ctx, "frame_means_and_deviations", x, 2);
}

}  // namespace ds
