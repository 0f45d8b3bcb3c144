#include "engine/ops/attention.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/error.h"
#include "engine/core/op_check.h"
#include "engine/ops/checks.h"
#include "kernels/attention/attention.h"
#include "kernels/attention/query_biases.h"

namespace ds {

AttentionOptions stand_in(StandIns& make, const AttentionOptions& options) {
  return {stand_in(make, options.heads), stand_in(make, options.causal), stand_in(make, options.dropout),
          options.layer_name, options.sequence_keys};
}

DistanceTerms stand_in(StandIns& make, const DistanceTerms& terms) {
  return {make.like(terms.r), make.like(terms.content_bias), make.like(terms.distance_bias)};
}

namespace {

// One of `parts` equal groups of a tensor's columns.
template <class Void = const void>
kernels::Heads<Void> heads_of(const Tensor& x, int32_t heads, int32_t part = 0, int32_t parts = 1) {
  const kernels::Out view = x;
  const int64_t width = view.cols / parts;
  const size_t skipped = view.rows > 0 ? part * width * size_of(view.dtype) : 0;
  return {static_cast<std::byte*>(view.data) + skipped, view.cols, static_cast<int32_t>(width / heads), view.dtype};
}

// q, k and v, or their gradients, in up to three tensors. The last holds side by side all that have none of their own.
class Projections {
 public:
  enum Part { q, k, v };

  explicit Projections(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {}

  const std::vector<Tensor>& tensors() const { return tensors_; }
  const Tensor& holder(Part part) const { return tensors_[std::min<int32_t>(part, last())]; }
  int64_t cols(Part part) const { return holder(part).cols() / sharers(part); }
  int32_t sharers(Part part) const { return part < last() ? 1 : 3 - last(); }

  template <class Void = const void>
  kernels::Heads<Void> heads(Part part, int32_t count) const {
    return heads_of<Void>(holder(part), count, std::max(part - last(), 0), sharers(part));
  }

  kernels::StoredOperands operands(std::string_view op, int32_t count) const {
    for (const auto& [part, name] : {std::pair{q, "q"}, {k, "k"}, {v, "v"}}) {
      require_rank(op, name, holder(part), 2);
      if (count < 1 || holder(part).cols() % (int64_t{sharers(part)} * count) != 0) {
        fail("{}: the rows that hold {} have a width of {}, which does not divide into {} heads", op, name,
             holder(part).cols(), int64_t{sharers(part)} * count);
      }
    }
    require_shape(op, "k", holder(k), {holder(v).rows(), cols(q) * sharers(k)});
    return {count, heads(q, count), heads(k, count), heads(v, count)};
  }

 private:
  int32_t last() const { return static_cast<int32_t>(tensors_.size()) - 1; }

  std::vector<Tensor> tensors_;
};

Tensor blank_like(const Context& ctx, const Tensor& x) { return ctx.empty(x.shape(), x.dtype()); }

Tensor stored_as(const Context& ctx, const Tensor& model, int64_t rows, int64_t cols) {
  return ctx.empty({rows, cols}, is_narrow(model.dtype()) ? Storage::narrow : Storage::wide);
}

// The pairs of a query and a key that it sees.
int64_t count_pairs(const Layout& queries, const Layout& keys, bool causal) {
  int64_t pairs = 0;
  for (int32_t s = 0; s < queries.count(); ++s) {
    const int64_t on_diagonal = causal ? std::min(queries.length(s), keys.length(s)) : 0;
    pairs += on_diagonal * (on_diagonal + 1) / 2 + (queries.length(s) - on_diagonal) * keys.length(s);
  }
  return pairs;
}

// Checked operands, a forward pass over them, and what its backward pass needs.
class Pass {
 public:
  Pass(const Context& ctx, std::string_view op, const std::vector<Var>& inputs, const AttentionOptions& options)
      : values_(values_of(ctx, op, inputs)), operands_(values_.operands(op, options.heads)), causal_(options.causal) {
    const Var &q = inputs[0], &k = inputs[inputs.size() > 1 ? 1 : 0];
    require_sequences(op, q);
    require_sequences(op, k);
    queries_ = q.layout();
    keys_ = k.layout();
    if (queries_->count() != keys_->count()) {
      fail("{}: there are {} sequences of queries but {} of keys", op, queries_->count(), keys_->count());
    }
    for (const Var& input : inputs) sinks_.push_back(input.gradient());
    take_dropout(ctx, op, options);
  }

  const Projections& values() const { return values_; }
  const LayoutPtr& layout() const { return queries_; }

  // Makes it relative attention, with `q` in place of the queries.
  void add_distances(const Tensor& q, const Tensor& p, const Tensor& r) {
    const int32_t heads = operands_.heads;
    operands_.q = heads_of(q, heads);
    operands_.relative = {heads_of(p, heads), heads_of(r, heads), static_cast<int32_t>(r.rows() / 2)};
    distance_operands_ = {q, p, r};
    keys_ = queries_;
  }

  // `inputs` are those of the constructor.
  Tensor forward(const Context& ctx, const std::vector<Var>& inputs) {
    const int64_t width =
        int64_t{operands_.heads} * (operands_.k.width + operands_.v.width + operands_.relative.r.width);
    ctx.count_product(count_pairs(*queries_, *keys_, causal_) * width, inputs.front(), inputs.back());
    y_ = stored_as(ctx, values_.holder(Projections::v), queries_->total(), values_.cols(Projections::v));
    if (ctx.training()) log_sums_ = ctx.empty({operands_.heads, y_.rows()});
    ctx.launch(kernels::AttentionForward{.operands = operands_,
                                         .pattern = pattern(),
                                         .y = heads_of<void>(y_, operands_.heads),
                                         .log_sums = log_sums_,
                                         .precision = ctx.precision()});
    return y_;
  }

  // `launch` is given the kernel's arguments and the projections' gradients, and must see that those are set.
  template <class Launch>
  void backward(Context& ctx, const Tensor& dy, const Launch& launch) const {
    std::vector<Tensor> blanks;
    for (const Tensor& value : values_.tensors()) blanks.push_back(blank_like(ctx, value));
    const Projections gradients(std::move(blanks));
    const int32_t heads = operands_.heads;
    launch(kernels::AttentionBackward{.operands = operands_,
                                      .pattern = pattern(),
                                      .log_sums = log_sums_,
                                      .y = heads_of(y_, heads),
                                      .dy = heads_of(dy, heads),
                                      .dq = gradients.heads<void>(Projections::q, heads),
                                      .dk = gradients.heads<void>(Projections::k, heads),
                                      .dv = gradients.heads<void>(Projections::v, heads),
                                      .precision = ctx.precision()},
           gradients);
    for (size_t i = 0; i < sinks_.size(); ++i) sinks_[i].add(ctx.stream(), gradients.tensors()[i]);
  }

 private:
  static std::vector<Tensor> values_of(const Context& ctx, std::string_view op, const std::vector<Var>& inputs) {
    std::vector<Tensor> values;
    for (const Var& input : inputs) {
      ctx.require_local(op, input);
      values.push_back(input.value());
    }
    return values;
  }

  kernels::AttentionPattern pattern() const {
    return {*queries_, *keys_, causal_, dropout_, {sequence_keys_, layer_name_}};
  }

  void take_dropout(const Context& ctx, std::string_view op, const AttentionOptions& options) {
    if (!(options.dropout >= 0 && options.dropout < 1)) {
      fail("{}: the dropout rate must be at least 0 and below 1, not {}", op, options.dropout);
    }
    if (!ctx.training() || options.dropout == 0) return;
    sequence_keys_ =
        options.sequence_keys.empty() && queries_->count() > 0 ? ctx.sequence_keys() : options.sequence_keys;
    if (std::ssize(sequence_keys_) != queries_->count())
      fail("{}: the batch has {} sequences but {} random keys", op, queries_->count(), sequence_keys_.size());
    dropout_ = options.dropout;
    layer_name_ = options.layer_name;
  }

  Projections values_;
  std::vector<Tensor> distance_operands_;  // only to keep their memory
  kernels::StoredOperands operands_;
  std::vector<Gradient> sinks_;
  LayoutPtr queries_, keys_;
  bool causal_;
  float dropout_ = 0;
  std::string layer_name_;
  std::vector<RandomKey> sequence_keys_;
  Tensor y_, log_sums_;
};

Var attend(Context& ctx, std::string_view op, const std::vector<Var>& inputs, const AttentionOptions& options) {
  Pass pass(ctx, op, inputs, options);
  const auto again = [op](Context& c, const std::vector<Var>& qkv, const AttentionOptions& o) {
    return attend(c, op, qkv, o);
  };
  offer_for_check(ctx, op, again, inputs, options);
  const Tensor y = pass.forward(ctx, inputs);
  return ctx.record(y, pass.layout(), inputs, [pass](Context& c, const Tensor& dy) {
    pass.backward(c, dy, [&](const kernels::AttentionBackward& a, const Projections& /*gradients*/) { c.launch(a); });
  });
}

void check_distance_terms(const Context& ctx, std::string_view op, const Pass& pass, const DistanceTerms& terms) {
  ctx.require_local(op, terms.r, terms.content_bias, terms.distance_bias);
  const int64_t cols = pass.values().cols(Projections::q), distances = terms.r.rows();
  const Tensor& keys = pass.values().holder(Projections::k);
  require_shape(op, "k", keys, {pass.layout()->total(), keys.cols()});
  require_shape(op, "r", terms.r.value(), {distances, cols});
  if (terms.content_bias.value().size() != cols || terms.distance_bias.value().size() != cols) {
    fail("{}: biases of {} and {} do not suit queries of width {}", op, to_string(terms.content_bias.shape()),
         to_string(terms.distance_bias.shape()), cols);
  }
  if (const int32_t longest = pass.layout()->longest(); distances % 2 == 0 || distances < 2 * longest - 1) {
    fail("{}: {} frames need an odd number of distances, at least {}, not {}", op, longest, 2 * longest - 1, distances);
  }
}

}  // namespace

Var attention(Context& ctx, const Var& q, const Var& k, const Var& v, const AttentionOptions& options) {
  return attend(ctx, "attention", {q, k, v}, options);
}

Var attention(Context& ctx, const Var& q, const Var& kv, const AttentionOptions& options) {
  return attend(ctx, "attention", {q, kv}, options);
}

Var self_attention(Context& ctx, const Var& qkv, const AttentionOptions& options) {
  return attend(ctx, "self_attention", {qkv}, options);
}

Var relative_attention(Context& ctx, const std::vector<Var>& qkv, const DistanceTerms& terms,
                       const AttentionOptions& options) {
  constexpr std::string_view kOp = "relative_attention";
  if (qkv.size() != 1 && qkv.size() != 3) fail("{}: q, k and v cannot come in {} tensors", kOp, qkv.size());
  Pass pass(ctx, kOp, qkv, options);
  check_distance_terms(ctx, kOp, pass, terms);
  offer_for_check(ctx, kOp, relative_attention, qkv, terms, options);
  const int64_t rows = qkv[0].rows(), cols = terms.r.cols();
  const Tensor q = stored_as(ctx, qkv[0].value(), rows, cols), p = blank_like(ctx, q);
  ctx.launch(kernels::QueryBiasesForward{.queries = pass.values().heads(Projections::q, 1),
                                         .content_bias = terms.content_bias.value().reshape({cols}),
                                         .distance_bias = terms.distance_bias.value().reshape({cols}),
                                         .q = q,
                                         .p = p});
  pass.add_distances(q, p, terms.r.value());
  const Tensor y = pass.forward(ctx, qkv);

  std::vector<Var> inputs = qkv;
  inputs.insert(inputs.end(), {terms.r, terms.content_bias, terms.distance_bias});
  return ctx.record(y, pass.layout(), inputs, [pass, terms, q, heads = options.heads](Context& c, const Tensor& dy) {
    pass.backward(c, dy, [&](kernels::AttentionBackward a, const Projections& gradients) {
      Stream& stream = c.stream();
      const Tensor dq = blank_like(c, q), dp = blank_like(c, q);
      const Gradient& to_r = terms.r.gradient();
      const Tensor dr = to_r.wanted() ? to_r.accumulator(stream) : Tensor::zeros(stream, terms.r.shape());
      a.dq = heads_of<void>(dq, heads);
      a.dp = heads_of<void>(dp, heads);
      a.dr = dr;
      c.launch(a);
      c.launch(
          kernels::QueryBiasesBackward{.dq = dq,
                                       .dp = dp,
                                       .dqueries = gradients.heads<void>(Projections::q, 1),
                                       .dcontent_bias = terms.content_bias.gradient().accumulator_if_wanted(stream),
                                       .ddistance_bias = terms.distance_bias.gradient().accumulator_if_wanted(stream)});
    });
  });
}

}  // namespace ds
