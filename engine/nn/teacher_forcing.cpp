#include "engine/nn/teacher_forcing.h"

#include <algorithm>
#include <limits>

#include "engine/ops/elementwise.h"

namespace ds {

Targets wrapped(const Targets& targets, std::initializer_list<int32_t> before, std::initializer_list<int32_t> after) {
  std::vector<int32_t> lengths, symbols;
  for (int32_t i = 0; i < targets.layout->count(); ++i) {
    const std::span<const int32_t> labels = targets.of(i);
    symbols.insert(symbols.end(), before);
    symbols.insert(symbols.end(), labels.begin(), labels.end());
    symbols.insert(symbols.end(), after);
    lengths.push_back(static_cast<int32_t>(before.size() + labels.size() + after.size()));
  }
  return {make_layout(std::move(lengths)), std::move(symbols)};
}

Var infinite_without_frames(Context& ctx, const Var& losses, const Layout& frames) {
  if (std::count(frames.lengths().begin(), frames.lengths().end(), 0) == 0) return losses;
  std::vector<float> penalties(frames.count());
  for (int32_t u = 0; u < frames.count(); ++u)
    penalties[u] = frames.length(u) == 0 ? std::numeric_limits<float>::infinity() : 0;
  return add(ctx, losses, Var(Tensor::from_host(ctx.stream(), losses.shape(), penalties)));
}

}  // namespace ds
