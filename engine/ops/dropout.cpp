#include "engine/ops/dropout.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/dropout/dropout.h"

namespace ds {

Var dropout(Context& ctx, const Var& x, float rate, std::string_view layer_name) {
  ctx.require_local("dropout", x);
  require_sequences("dropout", x);
  if (!(rate >= 0 && rate < 1)) fail("dropout: the rate must be at least 0 and below 1, not {}", rate);
  if (!ctx.training() || rate == 0) return x;
  if (std::ssize(ctx.sequence_keys()) != x.layout()->count()) {
    fail("dropout: the batch has {} sequences but {} random keys", x.layout()->count(), ctx.sequence_keys().size());
  }

  std::vector<uint64_t> keys;
  keys.reserve(ctx.sequence_keys().size());
  for (const RandomKey key : ctx.sequence_keys()) keys.push_back((key / layer_name).bits());
  const auto mask = [rate, keys, layout = x.layout()](Context& c, const Tensor& in) {
    Tensor out = c.empty(in.shape());
    c.launch(kernels::Dropout{.rate = rate, .layout = *layout, .keys = keys, .x = in, .y = out});
    return out;
  };
  return ctx.record(mask(ctx, x.value()), x.layout(), {x},
                    [mask, sink = x.gradient()](Context& c, const Tensor& dy) { sink.add(c.stream(), mask(c, dy)); });
}

}  // namespace ds
