#include "models/wav2vec2/time_mask.h"

#include <algorithm>
#include <numeric>

#include "engine/ops/rearrange.h"

namespace ds::wav2vec2 {

TimeMask::TimeMask(const Scope& scope, const Wav2Vec2& options)
    : filler_(scope.weight("masked_spec_embed", {options.hidden_size}, {.centre = 0.5F, .spread = 0.5F})),
      share_(options.mask_time_prob),
      span_(options.mask_time_length),
      fewest_(options.mask_time_min_masks) {}

std::vector<int32_t> TimeMask::draw_starts(int32_t frames, RandomKey key) const {
  Random random(key);
  const auto wanted = static_cast<int32_t>(share_ * frames / span_ + random.uniform());  // right on average
  std::vector<int32_t> starts(std::max(frames - span_ + 1, 0));
  std::iota(starts.begin(), starts.end(), 0);
  random.shuffle(starts);
  starts.resize(std::min(std::max(wanted, fewest_), frames / span_));
  return starts;
}

Var TimeMask::operator()(Context& ctx, const Var& x) const {
  if (!ctx.training() || share_ == 0) return x;
  const Layout& layout = *x.layout();
  std::vector<bool> masked(layout.total());
  for (int32_t s = 0; s < layout.count(); ++s) {
    for (const int32_t start : draw_starts(layout.length(s), ctx.sequence_keys().at(s) / filler_.name()))
      std::fill_n(masked.begin() + layout.offset(s) + start, span_, true);
  }
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < layout.total(); ++row) {
    if (masked[row]) rows.push_back(row);
  }
  return overwrite_rows(ctx, x, std::move(rows), filler_.var());
}

}  // namespace ds::wav2vec2
