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

namespace {

// The start-up check's own sequences are short, and a GPU splits long ones among blocks.
Var attention_over_many_rows(Context& ctx, const ColumnRange& q, const ColumnRange& k, const ColumnRange& v,
                             int32_t heads) {
  constexpr int32_t kKeys = 700;
  std::vector<int32_t> spans, rows(kKeys);
  for (int32_t i = 0; i < q.matrix.rows(); ++i) spans.insert(spans.end(), {0, kKeys - i % kKeys});
  for (int32_t i = 0; i < kKeys; ++i) rows[i] = static_cast<int32_t>(i * k.matrix.rows() / kKeys);
  const RowsSeen seen{ctx.empty({q.matrix.rows(), 2}, DType::i32), ctx.empty({kKeys}, DType::i32), kKeys};
  seen.spans.upload_integers(ctx.stream(), spans);
  seen.list.upload_integers(ctx.stream(), rows);
  return attention_over_rows(ctx, q, k, v, seen, heads);
}

}  // namespace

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
  offer_for_check(ctx, "attention over many rows", attention_over_many_rows, q, k, v, heads);
  const Tensor y = ctx.empty({q.matrix.rows(), v.count}, Storage::narrow);
  ctx.launch(kernels::AttentionOverRows{
      .heads = heads, .q = q, .k = k, .v = v, .spans = seen.spans, .list = seen.list, .most_keys = seen.most, .y = y});
  return Var(y);
}

}  // namespace ds
