#include "engine/nn/chunks.h"

#include <algorithm>

#include "engine/ops/rearrange.h"
#include "engine/ops/slice_rows.h"

namespace ds {

ChunkWindows::ChunkWindows(const Context& ctx, const Layout& sequences, Chunking chunking, int32_t past) {
  std::vector<int32_t> lengths;
  for (int32_t s = 0; s < sequences.count(); ++s) {
    for (int32_t start = past; start < sequences.length(s); start += chunking.frames) {
      const int32_t first = std::max(start - chunking.past_frames(), 0);
      const int32_t end = std::min(start + chunking.frames, sequences.length(s));
      for (int32_t t = first; t < end; ++t) {
        if (t >= start) chunk_rows.push_back(static_cast<int32_t>(rows.size()));
        rows.push_back(sequences.offset(s) + t);
      }
      lengths.push_back(end - first);
      if (s < std::ssize(ctx.sequence_keys())) keys.push_back(ctx.sequence_keys()[s] / start);
    }
  }
  layout = make_layout(std::move(lengths));
}

Var RecentRows::followed_by(Context& ctx, const Var& x, int32_t most) {
  const std::vector<Var> parts = held_.defined() ? std::vector{held_, x} : std::vector{x};
  const auto rows = static_cast<int32_t>((held_.defined() ? held_.rows() : 0) + x.rows());
  Var all = concat_rows(ctx, parts, make_layout({rows}));
  held_ = slice_rows(ctx, all, rows - std::min(rows, most), std::min(rows, most));
  return all;
}

}  // namespace ds
