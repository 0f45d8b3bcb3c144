#include "engine/ops/attention.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/attention/attention.h"
#include "kernels/rearrange/rearrange.h"

namespace ds {
namespace {

// One of `parts` equal groups of a tensor's columns.
template <class T = const float>
kernels::Heads<T> heads_of(const Tensor& x, int32_t heads, int32_t part = 0, int32_t parts = 1) {
  const kernels::Out view = x;
  const int64_t width = view.cols / parts;
  return {view.as<float>() + (view.rows > 0 ? part * width : 0), view.cols, static_cast<int32_t>(width / heads)};
}

kernels::AttentionOperands separate_operands(std::string_view op, const Tensor& q, const Tensor& k, const Tensor& v,
                                             int32_t heads) {
  require_rank(op, "q", q, 2);
  require_rank(op, "k", k, 2);
  require_rank(op, "v", v, 2);
  require_shape(op, "k", k, {v.rows(), q.cols()});
  if (heads < 1 || k.cols() % heads != 0 || v.cols() % heads != 0) {
    fail("{}: keys of width {} and values of width {} do not divide into {} heads", op, k.cols(), v.cols(), heads);
  }
  return {heads, heads_of(q, heads), heads_of(k, heads), heads_of(v, heads)};
}

// A forward pass, and what its backward pass needs. The caller keeps the operands' memory alive.
class Pass {
 public:
  Pass(Context& ctx, std::string_view op, const kernels::AttentionOperands& operands, const Var& q, const Var& k,
       const AttentionOptions& options)
      : operands_(operands), queries_(q.layout()), keys_(k.layout()), causal_(options.causal) {
    if (queries_->count() != keys_->count()) {
      fail("{}: there are {} sequences of queries but {} of keys", op, queries_->count(), keys_->count());
    }
    if (!(options.dropout >= 0 && options.dropout < 1)) {
      fail("{}: the dropout rate must be at least 0 and below 1, not {}", op, options.dropout);
    }
    if (ctx.training() && options.dropout > 0) draw_mask_keys(ctx, op, options);
    y_ = ctx.empty({q.rows(), int64_t{operands.heads} * operands.v.width});
    if (ctx.training()) log_sums_ = ctx.empty({operands.heads, q.rows()});
    ctx.launch(kernels::AttentionForward{
        .operands = operands, .pattern = pattern(), .y = heads_of<float>(y_, operands.heads), .log_sums = log_sums_});
  }

  const Tensor& y() const { return y_; }

  void backward(Context& ctx, const Tensor& dy, kernels::Heads<float> dq, kernels::Heads<float> dk,
                kernels::Heads<float> dv, kernels::Heads<float> dp = {}, kernels::Heads<float> dr = {}) const {
    ctx.launch(kernels::AttentionBackward{.operands = operands_,
                                          .pattern = pattern(),
                                          .log_sums = log_sums_,
                                          .y = heads_of(y_, operands_.heads),
                                          .dy = heads_of(dy, operands_.heads),
                                          .dq = dq,
                                          .dk = dk,
                                          .dv = dv,
                                          .dp = dp,
                                          .dr = dr});
  }

 private:
  kernels::AttentionPattern pattern() const { return {*queries_, *keys_, causal_, dropout_, mask_keys_}; }

  void draw_mask_keys(const Context& ctx, std::string_view op, const AttentionOptions& options) {
    if (std::ssize(ctx.sequence_keys()) != queries_->count()) {
      fail("{}: the batch has {} sequences but {} random keys", op, queries_->count(), ctx.sequence_keys().size());
    }
    dropout_ = options.dropout;
    for (const RandomKey sequence : ctx.sequence_keys()) {
      const RandomKey layer = sequence / options.layer_name;
      for (int32_t head = 0; head < options.heads; ++head) mask_keys_.push_back((layer / head).bits());
    }
  }

  kernels::AttentionOperands operands_;
  LayoutPtr queries_, keys_;
  bool causal_;
  float dropout_ = 0;
  std::vector<uint64_t> mask_keys_;
  Tensor y_, log_sums_;
};

// For each of the sequences' own rows of dr, its row among all distances, or -1.
std::vector<int32_t> distance_rows(const Layout& layout, int32_t centre) {
  std::vector<int32_t> rows(2 * static_cast<size_t>(layout.total()), -1);
  for (int32_t s = 0; s < layout.count(); ++s) {
    const int32_t length = layout.length(s);
    for (int32_t d = 1 - length; d < length; ++d) rows[kernels::own_centre(layout.offset(s), length) + d] = centre + d;
  }
  return rows;
}

}  // namespace

Var attention(Context& ctx, const Var& q, const Var& k, const Var& v, const AttentionOptions& options) {
  constexpr std::string_view kOp = "attention";
  ctx.require_local(kOp, q, k, v);
  require_sequences(kOp, q);
  require_sequences(kOp, k);
  const int32_t heads = options.heads;
  const Pass pass(ctx, kOp, separate_operands(kOp, q.value(), k.value(), v.value(), heads), q, k, options);
  return ctx.record(pass.y(), q.layout(), {q, k, v}, [pass, q, k, v, heads](Context& c, const Tensor& dy) {
    const Tensor dq = c.empty(q.shape()), dk = c.empty(k.shape()), dv = c.empty(v.shape());
    pass.backward(c, dy, heads_of<float>(dq, heads), heads_of<float>(dk, heads), heads_of<float>(dv, heads));
    q.gradient().add(c.stream(), dq);
    k.gradient().add(c.stream(), dk);
    v.gradient().add(c.stream(), dv);
  });
}

Var self_attention(Context& ctx, const Var& qkv, const AttentionOptions& options) {
  constexpr std::string_view kOp = "self_attention";
  ctx.require_local(kOp, qkv);
  require_sequences(kOp, qkv);
  const int32_t heads = options.heads;
  if (heads < 1 || qkv.cols() % (int64_t{3} * heads) != 0) {
    fail("{}: rows of width {} do not divide into q, k and v of {} heads", kOp, qkv.cols(), heads);
  }
  const auto third = [&](int32_t part) { return heads_of(qkv.value(), heads, part, 3); };
  const Pass pass(ctx, kOp, {heads, third(0), third(1), third(2)}, qkv, qkv, options);
  return ctx.record(pass.y(), qkv.layout(), {qkv}, [pass, qkv, heads](Context& c, const Tensor& dy) {
    const Tensor dqkv = c.empty(qkv.shape());
    const auto gradient = [&](int32_t part) { return heads_of<float>(dqkv, heads, part, 3); };
    pass.backward(c, dy, gradient(0), gradient(1), gradient(2));
    qkv.gradient().add(c.stream(), dqkv);
  });
}

Var relative_attention(Context& ctx, const Var& q, const Var& k, const Var& v, const Var& p, const Var& r,
                       const AttentionOptions& options) {
  constexpr std::string_view kOp = "relative_attention";
  ctx.require_local(kOp, q, k, v, p, r);
  require_sequences(kOp, q);
  const int32_t heads = options.heads, longest = q.layout()->longest();
  kernels::AttentionOperands operands = separate_operands(kOp, q.value(), k.value(), v.value(), heads);
  require_shape(kOp, "k", k.value(), q.shape());
  require_shape(kOp, "p", p.value(), q.shape());
  require_shape(kOp, "r", r.value(), {r.rows(), q.cols()});
  if (r.rows() % 2 == 0 || r.rows() < 2 * longest - 1) {
    fail("{}: {} frames need an odd number of distances, at least {}, not {}", kOp, longest, 2 * longest - 1, r.rows());
  }
  const auto centre = static_cast<int32_t>(r.rows() / 2);
  operands.relative = {heads_of(p.value(), heads), heads_of(r.value(), heads), centre};
  const Pass pass(ctx, kOp, operands, q, q, options);
  return ctx.record(pass.y(), q.layout(), {q, k, v, p, r}, [=](Context& c, const Tensor& dy) {
    Stream& stream = c.stream();
    const Tensor dq = c.empty(q.shape()), dk = c.empty(k.shape()), dv = c.empty(v.shape()), dp = c.empty(p.shape());
    const Tensor own_dr = Tensor::zeros(stream, {2 * q.rows(), q.cols()});
    const auto out = [&](const Tensor& x) { return heads_of<float>(x, heads); };
    pass.backward(c, dy, out(dq), out(dk), out(dv), out(dp), out(own_dr));
    q.gradient().add(stream, dq);
    k.gradient().add(stream, dk);
    v.gradient().add(stream, dv);
    p.gradient().add(stream, dp);
    if (!r.gradient().wanted()) return;
    const std::vector<int32_t> rows = distance_rows(*q.layout(), centre);
    c.launch(kernels::AddToRows{.rows = rows, .x = own_dr, .y = r.gradient().accumulator(stream)});
  });
}

Var attention_over_rows(Context& ctx, const Var& q, const Tensor& k, const Tensor& v, const Layout& lists,
                        std::span<const int32_t> rows, int32_t heads) {
  constexpr std::string_view kOp = "attention_over_rows";
  ctx.require_local(kOp, q, Var(k), Var(v));
  if (ctx.training()) fail("{}: it has no gradient, so it is for inference only", kOp);
  const kernels::AttentionOperands operands = separate_operands(kOp, q.value(), k, v, heads);
  if (lists.count() != q.rows() || lists.total() != std::ssize(rows)) {
    fail("{}: {} lists of {} rows in all do not match {} queries and {} rows", kOp, lists.count(), lists.total(),
         q.rows(), rows.size());
  }
  const int64_t cached = k.rows();
  for (const int32_t row : rows) {
    if (row < 0 || row >= cached) fail("{}: row {} is not among the {} rows of k", kOp, row, cached);
  }
  const Tensor y = ctx.empty({q.rows(), v.cols()});
  ctx.launch(
      kernels::AttentionOverRows{.operands = operands, .lists = lists, .rows = rows, .y = heads_of<float>(y, heads)});
  return Var(y, q.layout());
}

}  // namespace ds
