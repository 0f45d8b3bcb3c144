#include "engine/nn/layer_drop.h"

#include <numeric>

#include "engine/ops/checks.h"
#include "engine/ops/rearrange.h"

namespace ds {

// The same ops are recorded whatever is drawn, so that every rank has the same tape.
Var LayerDrop::operator()(Context& ctx, const Var& x, const Context::Block& layer) const {
  if (!ctx.training() || rate_ == 0) return ctx.recomputable(x, layer);
  require_sequences("layer drop", x);
  const Layout& layout = *x.layout();
  std::vector<int32_t> lengths(layout.count()), entering, merged(layout.total());
  std::iota(merged.begin(), merged.end(), 0);
  for (int32_t s = 0; s < layout.count(); ++s) {
    if (ctx.drops_layers() && Random(ctx.sequence_keys().at(s) / name_).uniform() < rate_) continue;
    lengths[s] = layout.length(s);
    for (int32_t row = layout.offset(s); row < layout.offset(s + 1); ++row) {
      merged[row] = layout.total() + static_cast<int32_t>(entering.size());
      entering.push_back(row);
    }
  }
  const Var y = ctx.recomputable(take_rows(ctx, x, entering, make_layout(std::move(lengths)), x.storage()), layer);
  return take_rows(ctx, concat_rows(ctx, {x, y}), merged, x.layout(), y.storage());
}

}  // namespace ds
