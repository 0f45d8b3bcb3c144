#include "engine/ops/attention_over_rows.h"

#include "common/error.h"
#include "engine/core/op_check.h"
#include "engine/ops/checks.h"

namespace ds {

ColumnRange stand_in(StandIns& make, const ColumnRange& real) {
  return {make.like(Var(real.matrix)).value(), stand_in(make, real.first), stand_in(make, real.count)};
}

RowsSeen stand_in(StandIns& make, const RowsSeen& seen) {
  stand_in(make, seen.list.defined());
  return seen;
}

Var attention_over_rows(Context& ctx, const ColumnRange& q, const ColumnRange& k, const ColumnRange& v,
                        const RowsSeen& seen, int32_t heads) {
  constexpr std::string_view kOp = "attention_over_rows";
  ctx.require_local(kOp, Var(q.matrix), Var(k.matrix), Var(v.matrix), Var(seen.spans), Var(seen.list));
  require_inference(kOp, ctx);
  for (const ColumnRange* x : {&q, &k, &v}) {
    require_rank(kOp, "each of q, k and v", x->matrix, 2);
    if (x->first < 0 || x->count < 1 || x->count > x->matrix.cols() - x->first)
      fail("{}: {} has no {} columns from column {} on", kOp, to_string(x->matrix.shape()), x->count, x->first);
    if (heads < 1 || x->count % heads != 0) fail("{}: {} columns do not divide into {} heads", kOp, x->count, heads);
  }
  if (k.count != q.count || k.matrix.rows() != v.matrix.rows()) {
    fail("{}: {} keys of width {} do not match queries of width {} and {} values", kOp, k.matrix.rows(), k.count,
         q.count, v.matrix.rows());
  }
  require_shape(kOp, "the spans", seen.spans, {q.matrix.rows(), 2});
  offer_for_check(ctx, kOp, attention_over_rows, q, k, v, seen, heads);
  const Tensor y = ctx.empty({q.matrix.rows(), v.count}, Storage::narrow);
  ctx.launch(kernels::AttentionOverRows{
      .heads = heads, .q = q, .k = k, .v = v, .spans = seen.spans, .list = seen.list, .most_keys = seen.most, .y = y});
  return Var(y);
}

}  // namespace ds
