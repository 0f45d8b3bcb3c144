#include "engine/ops/gelu.h"

#include "engine/ops/dropout.h"
#include "kernels/dropout/dropout.h"
#include "kernels/gelu/gelu.h"

namespace ds {

Var gelu(Context& ctx, const Var& x, Overwrite overwrite, float dropout_rate, std::string_view dropout_name) {
  ctx.require_local("gelu", x);
  const auto keys = dropout_rate == 0 ? std::vector<uint64_t>() : dropout_keys(ctx, x, dropout_rate, dropout_name);
  const auto drop = [dropout_rate, keys, layout = x.layout()](Context& c, const Tensor& values) {
    if (keys.empty()) return;
    c.launch(kernels::Dropout{.rate = dropout_rate, .layout = *layout, .keys = keys, .x = values, .y = values});
  };
  const Tensor y = overwrite == Overwrite::allowed && !ctx.tracks({x}) ? x.value() : ctx.empty(x.shape());
  ctx.launch(kernels::GeluForward{.x = x.value(), .y = y});
  drop(ctx, y);
  return ctx.record(y, x.layout(), {x}, [x, drop](Context& c, const Tensor& dy) {
    drop(c, dy);
    c.launch(kernels::GeluBackward{.x = x.value(), .gradient = dy});
    x.gradient().add(c.stream(), dy);
  });
}

}  // namespace ds
