#include "engine/ops/rnn_attention.h"

#include <algorithm>
#include <utility>

#include "common/error.h"
#include "engine/ops/checks.h"

namespace ds {
namespace {

void require_queries_on(const Context& ctx, std::string_view op, const FrameQueries& queries) {
  if (queries.device() != ctx.stream().device())
    fail("{}: the queries are on {}, but the op runs on {}", op, queries.device().name(), ctx.stream().device().name());
}

void require_frames(const Context& ctx, std::string_view op, const FrameQueries& queries, const Var& frames) {
  require_queries_on(ctx, op, queries);
  require_sequences(op, frames);
  if (*frames.layout() != *queries.frames()) fail("{}: the queries were made for other lengths", op);
}

Shape pairs_shape(const FrameQueries& queries) { return {queries.pairs()->total(), 1}; }

// Every step of a decoder adds to the gradient of the same frames, so kernels do that in place.
void spread_over(Context& ctx, const FrameQueries& queries, const Gradient& frames, const Tensor& weights,
                 const Tensor& vectors) {
  if (!frames.wanted()) return;
  ctx.launch(kernels::SpreadOverFrames{
      .table = queries.table(), .weights = weights, .vectors = vectors, .frames = frames.accumulator(ctx.stream())});
}

Tensor dots(Context& ctx, const FrameQueries& queries, const Tensor& frames, const Tensor& vectors) {
  Tensor y = ctx.empty(pairs_shape(queries));
  ctx.launch(kernels::FrameDots{.table = queries.table(), .frames = frames, .vectors = vectors, .dots = y});
  return y;
}

Tensor sums(Context& ctx, const FrameQueries& queries, const Tensor& frames, const Tensor& weights) {
  Tensor y = ctx.empty({queries.queries()->total(), frames.cols()});
  ctx.launch(kernels::WeightedFrames{.table = queries.table(), .frames = frames, .weights = weights, .sums = y});
  return y;
}

using Additive = kernels::AdditiveOperands<Var>;

kernels::AdditiveOperands<kernels::In> values_of(const Additive& x) {
  return {x.keys.value(), x.vectors.value(), x.gain.value(), x.previous.value(), x.filters.value(), x.mix.value()};
}

void check_additive(const Context& ctx, const FrameQueries& queries, const Additive& x) {
  constexpr std::string_view kOp = "additive_scores";
  ctx.require_local(kOp, x.keys, x.vectors, x.gain, x.previous, x.filters, x.mix);
  require_frames(ctx, kOp, queries, x.keys);
  require_shape(kOp, "the vectors", x.vectors.value(), {queries.queries()->total(), x.keys.cols()});
  require_shape(kOp, "the gain", x.gain.value(), {1, x.keys.cols()});
  if (!x.previous.defined() && !x.filters.defined() && !x.mix.defined()) return;
  require_shape(kOp, "the previous weights", x.previous.value(), pairs_shape(queries));
  require_shape(kOp, "the mix", x.mix.value(), {x.keys.cols(), x.filters.rows()});
  if (x.filters.rows() == 0 || x.filters.cols() % 2 == 0)
    fail("{}: the filters need a channel and an odd number of taps, but are {}", kOp, to_string(x.filters.shape()));
}

void additive_backward(Context& ctx, const FrameQueries& queries, const Additive& x, const Tensor& dscores) {
  Stream& stream = ctx.stream();
  const auto to_add_into = [&](const Var& v) {
    if (!v.defined()) return Tensor();
    return v.gradient().wanted() ? v.gradient().accumulator(stream) : Tensor::zeros(stream, v.shape());
  };
  const Tensor dkeys = to_add_into(x.keys), dgain = to_add_into(x.gain);
  const Tensor dfilters = to_add_into(x.filters), dmix = to_add_into(x.mix);
  const Tensor dvectors = ctx.empty(x.vectors.shape());
  const Tensor dprevious = x.previous.defined() ? ctx.empty(x.previous.shape()) : Tensor();
  ctx.launch(kernels::AdditiveScoresBackward{.table = queries.table(),
                                             .x = values_of(x),
                                             .dscores = dscores,
                                             .dx = {dkeys, dvectors, dgain, dprevious, dfilters, dmix}});
  x.vectors.gradient().add(stream, dvectors);
  x.previous.gradient().add(stream, dprevious);
}

}  // namespace

FrameQueries::FrameQueries(Context& ctx, LayoutPtr frames, std::vector<int32_t> counts)
    : device_(ctx.stream().device()), frames_(std::move(frames)), queries_(make_layout(std::move(counts))) {
  if (queries_->count() != frames_->count())
    fail("attention: there are {} utterances, but queries for {}", frames_->count(), queries_->count());
  std::vector<int32_t> pairs(frames_->count());
  for (int32_t u = 0; u < frames_->count(); ++u) {
    const int64_t count = int64_t{queries_->length(u)} * frames_->length(u);
    if (!std::in_range<int32_t>(count))
      fail("attention: {} queries of {} frames are too many", queries_->length(u), frames_->length(u));
    pairs[u] = static_cast<int32_t>(count);
  }
  pairs_ = make_layout(std::move(pairs));

  auto table = std::make_shared<Table>();
  for (int32_t u = 0; u < frames_->count(); ++u) {
    const int32_t length = frames_->length(u), count = queries_->length(u);
    for (int32_t i = 0; i < count; ++i) {
      table->on_host.push_back({frames_->offset(u), length, pairs_->offset(u) + i * length, i == 0 ? count : 0});
      table->longest = std::max(table->longest, length);
    }
  }
  const size_t bytes = std::span(table->on_host).size_bytes();
  table->on_device = ctx.stream().allocate(bytes);
  ctx.stream().upload(table->on_device.data(), table->on_host.data(), bytes);
  table_ = std::move(table);
}

std::vector<int32_t> FrameQueries::pairs_of(std::span<const int32_t> queries) const {
  std::vector<int32_t> pairs;
  for (const int32_t q : queries) {
    const kernels::FrameQuery& query = table_->on_host.at(q);
    for (int32_t t = 0; t < query.frames; ++t) pairs.push_back(query.first_pair + t);
  }
  return pairs;
}

kernels::QueryTable FrameQueries::table() const {
  return {table_->on_device.as<kernels::FrameQuery>(), queries_->total(), table_->longest};
}

Var dot_scores(Context& ctx, const FrameQueries& queries, const Var& keys, const Var& vectors) {
  ctx.require_local("dot_scores", keys, vectors);
  require_frames(ctx, "dot_scores", queries, keys);
  require_shape("dot_scores", "the vectors", vectors.value(), {queries.queries()->total(), keys.cols()});
  return ctx.record(dots(ctx, queries, keys.value(), vectors.value()), queries.pairs(), {keys, vectors},
                    [queries, keys, vectors](Context& c, const Tensor& dy) {
                      spread_over(c, queries, keys.gradient(), dy, vectors.value());
                      vectors.gradient().add(c.stream(), sums(c, queries, keys.value(), dy));
                    });
}

Var additive_scores(Context& ctx, const FrameQueries& queries, const Var& keys, const Var& vectors, const Var& gain,
                    const AttentionLocation& location) {
  const Additive x{keys, vectors, gain, location.previous, location.filters, location.mix};
  check_additive(ctx, queries, x);
  const Tensor y = ctx.empty(pairs_shape(queries));
  ctx.launch(kernels::AdditiveScoresForward{.table = queries.table(), .x = values_of(x), .scores = y});
  return ctx.record(y, queries.pairs(), {keys, vectors, gain, x.previous, x.filters, x.mix},
                    [queries, x](Context& c, const Tensor& dy) { additive_backward(c, queries, x, dy); });
}

Var frame_softmax(Context& ctx, const FrameQueries& queries, const Var& scores, float scale) {
  ctx.require_local("frame_softmax", scores);
  require_queries_on(ctx, "frame_softmax", queries);
  require_shape("frame_softmax", "the scores", scores.value(), pairs_shape(queries));
  if (!(scale > 0)) fail("frame_softmax: the scale must be positive, not {}", scale);
  const Tensor y = ctx.empty(scores.shape());
  ctx.launch(
      kernels::FrameSoftmaxForward{.table = queries.table(), .scale = scale, .scores = scores.value(), .weights = y});
  return ctx.record(y, queries.pairs(), {scores},
                    [queries, scale, y, sink = scores.gradient()](Context& c, const Tensor& dy) {
                      const Tensor dx = sink.blank(c.stream());
                      c.launch(kernels::FrameSoftmaxBackward{
                          .table = queries.table(), .scale = scale, .weights = y, .dweights = dy, .dscores = dx});
                      sink.add(c.stream(), dx);
                    });
}

Var weighted_frames(Context& ctx, const FrameQueries& queries, const Var& frames, const Var& weights) {
  ctx.require_local("weighted_frames", frames, weights);
  require_frames(ctx, "weighted_frames", queries, frames);
  require_shape("weighted_frames", "the weights", weights.value(), pairs_shape(queries));
  const Tensor y = ctx.empty({queries.queries()->total(), frames.cols()});
  const Tensor narrow_y = ctx.empty_narrow_copy(y, Storage::both);
  ctx.launch(kernels::WeightedFrames{.table = queries.table(),
                                     .frames = frames.value(),
                                     .weights = weights.value(),
                                     .sums = y,
                                     .narrow_sums = narrow_y});
  const auto backward = [queries, frames, weights](Context& c, const Tensor& dy) {
    spread_over(c, queries, frames.gradient(), weights.value(), dy);
    weights.gradient().add(c.stream(), dots(c, queries, frames.value(), dy));
  };
  return ctx.record(y, queries.queries(), {frames, weights}, backward).with_narrow_copy(narrow_y);
}

}  // namespace ds
