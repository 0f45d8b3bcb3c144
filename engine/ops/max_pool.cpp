#include "engine/ops/max_pool.h"

#include "common/error.h"
#include "engine/core/op_check.h"
#include "engine/ops/checks.h"
#include "kernels/rearrange/max_pool.h"

namespace ds {

// The backward pass keeps a byte for each result, and not the input, which is 16 times as large.
Var max_pool(Context& ctx, const Var& x, int32_t bins, OddEdge edge) {
  ctx.require_local("max_pool", x);
  require_sequences("max_pool", x);
  if (pooled_size(bins, edge) < 1) fail("max_pool: nothing is left of {} bins", bins);
  if (x.cols() % bins != 0) fail("max_pool: a frame of {} values does not divide into {} bins", x.cols(), bins);
  offer_for_check(ctx, "max_pool", max_pool, x, bins, edge);

  const auto channels = static_cast<int32_t>(x.cols() / bins);
  const LayoutPtr& x_layout = x.layout();
  std::vector<int32_t> lengths;
  lengths.reserve(x_layout->count());
  for (const int32_t length : x_layout->lengths()) lengths.push_back(pooled_size(length, edge));
  const LayoutPtr y_layout = make_layout(std::move(lengths));
  const Tensor y = ctx.empty({y_layout->total(), int64_t{pooled_size(bins, edge)} * channels}, x.storage());
  const auto winners = ctx.tracks({x}) ? std::make_shared<kernels::Buffer>(ctx.stream().allocate(y.size())) : nullptr;
  ctx.launch(kernels::MaxPoolForward{.channels = channels,
                                     .x_layout = *x_layout,
                                     .y_layout = *y_layout,
                                     .x = x.value(),
                                     .y = y,
                                     .winners = winners ? winners->as<uint8_t>() : nullptr});
  return ctx.record(y, y_layout, {x}, [=, sink = x.gradient()](Context& c, const Tensor& dy) {
    const Tensor dx = sink.blank(c.stream());
    c.launch(kernels::MaxPoolBackward{.channels = channels,
                                      .x_layout = *x_layout,
                                      .y_layout = *y_layout,
                                      .winners = winners->as<uint8_t>(),
                                      .dy = dy,
                                      .dx = dx});
    sink.add(c.stream(), dx);
  });
}

}  // namespace ds
