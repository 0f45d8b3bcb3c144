#include "engine/ops/dropout.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/dropout/dropout.h"

namespace ds {

std::vector<uint64_t> dropout_keys(const Context& ctx, const Var& x, float rate, std::string_view layer_name) {
  require_sequences("dropout", x);
  if (!(rate >= 0 && rate < 1)) fail("dropout: the rate must be at least 0 and below 1, not {}", rate);
  if (!ctx.training() || rate == 0) return {};
  if (std::ssize(ctx.sequence_keys()) != x.layout()->count()) {
    fail("dropout: the batch has {} sequences but {} random keys", x.layout()->count(), ctx.sequence_keys().size());
  }
  std::vector<uint64_t> keys;
  keys.reserve(ctx.sequence_keys().size());
  for (const RandomKey key : ctx.sequence_keys()) keys.push_back((key / layer_name).bits());
  return keys;
}

Var dropout(Context& ctx, const Var& x, float rate, std::string_view layer_name) {
  ctx.require_local("dropout", x);
  const std::vector<uint64_t> keys = dropout_keys(ctx, x, rate, layer_name);
  if (!ctx.training() || rate == 0) return x;

  const auto mask = [rate, keys, layout = x.layout()](Context& c, const Tensor& from, const Tensor& to) {
    c.launch(kernels::Dropout{.rate = rate, .layout = *layout, .keys = keys, .x = from, .y = to});
  };
  const Tensor y = ctx.empty(x.shape());
  mask(ctx, x.value(), y);
  return ctx.record(y, x.layout(), {x}, [mask, sink = x.gradient()](Context& c, const Tensor& dy) {
    mask(c, dy, dy);
    sink.add(c.stream(), dy);
  });
}

}  // namespace ds
