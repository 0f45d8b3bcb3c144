#include "engine/nn/sliding_window.h"

#include <algorithm>

#include "engine/ops/rearrange.h"
#include "engine/ops/slice_rows.h"

namespace ds {
namespace {

Var as_one_sequence(const Var& x) { return Var(x.value(), make_layout({static_cast<int32_t>(x.rows())})); }

}  // namespace

Var SlidingWindow::advance(Context& ctx, const Var& x, bool last) {
  held_ = held_.defined() ? concat_rows(ctx, {held_, x}) : concat_rows(ctx, {x});
  const int64_t frames = held_.rows(), stride = reach_.stride;
  const int64_t settled = frames > reach_.after ? (frames - 1 - reach_.after) / stride + 1 : 0;
  if (!last && settled <= next_) return {};

  const Var y = layer_(ctx, as_one_sequence(held_));
  const int64_t first = next_, end = last ? y.rows() : settled;
  // In strides. A stride may be longer than the reach, and pass frames that are yet to come.
  const int64_t passed = std::clamp(end - (reach_.before + stride - 1) / stride, int64_t{0}, frames / stride);
  held_ = slice_rows(ctx, held_, passed * stride, frames - passed * stride);
  next_ = end - passed;
  return as_one_sequence(slice_rows(ctx, y, first, end - first));
}

}  // namespace ds
