// Attention in tiles that stay in the cache. A tile is transposed, with keys as rows and queries as columns: k and v
// are then left operands, which need no packing, and the softmax needs no sums across a vector's lanes.
#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/attention/cpu_softmax.h"
#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/micro_kernel.h"

namespace ds::kernels {
namespace {

using namespace cpu;

constexpr int64_t kTileKeys = 120;
// Up to this many queries, dot products are quicker than a panel that is mostly padding.
constexpr int64_t kFewQueries = 3;
constexpr float kMaskedScore = -std::numeric_limits<float>::infinity();

// Deals out a task's scratch memory.
class TileScratch {
 public:
  explicit TileScratch(float* memory) : next_(memory) {}

  // Enough for either pass: three tiles, a block of k or v, and three forms each of a tile's q and dy.
  static int64_t size(const AttentionOperands& a) {
    const int64_t width = spread_stride(round_up(std::max(a.k.width, a.v.width), micro_kernel().cols));
    return (3 * kTileKeys + 6 * width) * spread_stride(kTileQueries) + kTileKeys * width;
  }

  Matrix matrix(int64_t rows, int64_t cols) {
    return {take(rows * spread_stride(cols)), rows, cols, spread_stride(cols)};
  }
  Matrix zeros(int64_t rows, int64_t cols) {
    const Matrix m = matrix(rows, cols);
    std::fill_n(m.data, rows * m.stride, 0.0F);
    return m;
  }
  // A transposed left operand is read down its columns, which at a stride such as 768 share a few sets of the cache.
  Matrix copy(ConstMatrix from) {
    const Matrix m = matrix(from.rows, from.cols);
    for (int64_t r = 0; r < from.rows; ++r) std::copy_n(from.row(r), from.cols, m.row(r));
    return m;
  }
  Packed packed(ConstMatrix from, Order order) {
    const int64_t depth = order == Order::as_is ? from.rows : from.cols;
    const int64_t cols = order == Order::as_is ? from.cols : from.rows;
    const Packed to(take(Packed::size(depth, cols)), depth, cols);
    pack(from, order, to);
    return to;
  }

 private:
  float* take(int64_t floats) { return std::exchange(next_, next_ + floats); }

  float* next_;
};

// One head of one sequence. Ranges count from the sequence's start.
class Head {
 public:
  Head(const AttentionOperands& operands, const AttentionPattern& pattern, int32_t sequence, int32_t head)
      : operands_(operands), pattern_(pattern), sequence_(sequence), head_(head) {
    if (pattern.dropout > 0) {
      mask_.emplace(pattern.mask_keys[sequence * operands.heads + head], pattern.queries.length(sequence),
                    pattern.dropout);
    }
  }

  Range all_keys() const { return {0, pattern_.keys.length(sequence_)}; }
  Split key_blocks(Range queries) const {
    return Split::at_most(pattern_.causal ? all_keys() & Range{0, queries.end} : all_keys(), kTileKeys,
                          micro_kernel().rows);
  }

  template <class T>
  Strided<T> of_queries(Heads<T> x, Range rows) const {
    return part(x, rows + pattern_.queries.offset(sequence_));
  }
  template <class T>
  Strided<T> of_keys(Heads<T> x, Range rows) const {
    return part(x, rows + pattern_.keys.offset(sequence_));
  }
  int64_t log_sum_index(int64_t query) const {
    return int64_t{head_} * pattern_.queries.total() + pattern_.queries.offset(sequence_) + query;
  }

  Packed scaled_queries(Range queries, TileScratch& scratch) const {
    const Packed q = scratch.packed(of_queries(operands_.q, queries), Order::transposed);
    const float scale = operands_.scale();
    std::for_each_n(q.panel(0, 0), Packed::size(q.depth(), q.cols()), [scale](float& value) { value *= scale; });
    return q;
  }

  ScoreTile score(Range keys, Range queries, const Packed& q, TileScratch& scratch) const {
    const Matrix scores = scratch.matrix(keys.size(), round_up(queries.size(), micro_kernel().cols));
    multiply(of_keys(operands_.k, keys), Order::as_is, q, {}, {}, scores);
    for (int64_t key = std::max(keys.begin, queries.begin); pattern_.causal && key < keys.end; ++key) {
      std::fill_n(scores.row(key - keys.begin), key - queries.begin, kMaskedScore);
    }
    return {scores, keys.begin, queries.begin, mask_ ? &*mask_ : nullptr};
  }

 private:
  template <class T>
  Strided<T> part(Heads<T> x, Range rows) const {
    return {x.at(rows.begin, head_), rows.size(), x.width, x.stride};
  }

  const AttentionOperands& operands_;
  const AttentionPattern& pattern_;
  int32_t sequence_, head_;
  std::optional<AttentionMask> mask_;
};

Split query_tiles(int64_t queries) { return Split::at_most({0, queries}, kTileQueries, micro_kernel().cols); }

void add_product(ConstMatrix a, Order order, const Packed& b, Matrix c) { multiply(a, order, b, {}, Addend::of(c), c); }

void forward_tile(const AttentionForward& a, const Head& head, Range queries, TileScratch scratch) {
  const Packed q = head.scaled_queries(queries, scratch);
  const Matrix outputs = scratch.zeros(a.y.width, round_up(queries.size(), micro_kernel().cols));
  float largest[kTileQueries], sums[kTileQueries] = {};
  std::fill_n(largest, kTileQueries, kMaskedScore);
  const Split blocks = head.key_blocks(queries);
  for (int64_t b = 0; b < blocks.count(); ++b) {
    TileScratch rest = scratch;
    const ScoreTile tile = head.score(blocks[b], queries, q, rest);
    advance_softmax(tile, largest, sums, outputs);
    const Packed weights = rest.packed(tile.scores, Order::as_is);
    add_product(rest.copy(head.of_keys(a.operands.v, blocks[b])), Order::transposed, weights, outputs);
  }
  const Matrix y = head.of_queries(a.y, queries);
  for (int64_t i = 0; i < y.rows; ++i) {
    const float share = blocks.count() > 0 ? 1 / sums[i] : 0;
    for (int64_t c = 0; c < y.cols; ++c) y.row(i)[c] = outputs.row(c)[i] * share;
    if (a.log_sums.given()) {
      a.log_sums.as<float>()[head.log_sum_index(queries.begin + i)] = largest[i] + std::log(sums[i]);
    }
  }
}

// Sets the tile's dq, and adds its terms to dk and dv.
void backward_tile(const AttentionBackward& a, const Head& head, Range queries, TileScratch scratch) {
  const ConstMatrix y = head.of_queries(a.y, queries), dy = head.of_queries(a.dy, queries);
  float log_sums[kTileQueries] = {}, deltas[kTileQueries] = {};
  std::copy_n(a.log_sums.as<float>() + head.log_sum_index(queries.begin), queries.size(), log_sums);
  for (int64_t i = 0; i < y.rows; ++i) deltas[i] = std::inner_product(y.row(i), y.row(i) + y.cols, dy.row(i), 0.0F);
  const Packed q_columns = head.scaled_queries(queries, scratch), dy_columns = scratch.packed(dy, Order::transposed);
  const Packed q_rows = scratch.packed(head.of_queries(a.operands.q, queries), Order::as_is);
  const Packed dy_rows = scratch.packed(dy, Order::as_is);
  const Matrix dq_columns = scratch.zeros(a.dq.width, round_up(queries.size(), micro_kernel().cols));
  const Range unpadded{0, queries.size()};
  const Split blocks = head.key_blocks(queries);
  for (int64_t b = 0; b < blocks.count(); ++b) {
    const Range keys = blocks[b];
    TileScratch rest = scratch;
    const ScoreTile tile = head.score(keys, queries, q_columns, rest);
    const Matrix slopes = rest.matrix(keys.size(), tile.scores.cols);
    multiply(head.of_keys(a.operands.v, keys), Order::as_is, dy_columns, {}, {}, slopes);
    softmax_gradient(tile, log_sums, deltas, a.operands.scale(), slopes);
    add_product(tile.scores.col_range(unpadded), Order::as_is, dy_rows, head.of_keys(a.dv, keys));
    add_product(slopes.col_range(unpadded), Order::as_is, q_rows, head.of_keys(a.dk, keys));
    const Packed packed_slopes = rest.packed(slopes, Order::as_is);
    add_product(rest.copy(head.of_keys(a.operands.k, keys)), Order::transposed, packed_slopes, dq_columns);
  }
  const Matrix dq = head.of_queries(a.dq, queries);
  for (int64_t i = 0; i < dq.rows; ++i) {
    for (int64_t c = 0; c < dq.cols; ++c) dq.row(i)[c] = dq_columns.row(c)[i];
  }
}

}  // namespace

void run(CpuStream& stream, const AttentionForward& a) {
  constexpr int32_t kByDots = -1;  // in place of a head: one query, with all its heads
  struct Task {
    int32_t sequence, head;
    Range queries;
  };
  const AttentionPattern& p = a.pattern;
  const bool dots_suffice = !a.log_sums.given() && p.dropout == 0 && !p.causal;
  std::vector<Task> tasks;
  int64_t scratch_size = TileScratch::size(a.operands);
  for (const int32_t s : p.queries.longest_first()) {
    if (dots_suffice && p.queries.length(s) <= kFewQueries) {
      for (int64_t i = 0; i < p.queries.length(s); ++i) tasks.push_back({s, kByDots, {i, i + 1}});
      scratch_size = std::max(scratch_size, int64_t{a.operands.heads} * p.keys.length(s));
      continue;
    }
    const Split tiles = query_tiles(p.queries.length(s));
    for (int32_t h = 0; h < a.operands.heads; ++h) {
      for (int64_t t = 0; t < tiles.count(); ++t) tasks.push_back({s, h, tiles[t]});
    }
  }
  stream.parallel_for_with_scratch(std::ssize(tasks), scratch_size, [&](int64_t index, float* scratch) {
    const auto [s, head, queries] = tasks[index];
    if (head != kByDots) return forward_tile(a, Head(a.operands, p, s, head), queries, TileScratch(scratch));
    attend_one_query(a.operands, p.queries.offset(s) + queries.begin,
                     {.count = p.keys.length(s), .first = p.keys.offset(s)}, scratch, a.y);
  });
}

// A task has a whole head, so that it alone adds into that head's dk and dv.
void run(CpuStream& stream, const AttentionBackward& a) {
  const Layout& queries = a.pattern.queries;
  const int64_t tasks = int64_t{queries.count()} * a.operands.heads;
  stream.parallel_for_with_scratch(tasks, TileScratch::size(a.operands), [&](int64_t task, float* scratch) {
    const int32_t sequence = queries.longest_first()[task % queries.count()];
    const Head head(a.operands, a.pattern, sequence, static_cast<int32_t>(task / queries.count()));
    for (const Matrix sum : {head.of_keys(a.dk, head.all_keys()), head.of_keys(a.dv, head.all_keys())}) {
      for (int64_t r = 0; r < sum.rows; ++r) std::fill_n(sum.row(r), sum.cols, 0.0F);
    }
    const Split tiles = query_tiles(queries.length(sequence));
    for (int64_t t = 0; t < tiles.count(); ++t) backward_tile(a, head, tiles[t], TileScratch(scratch));
  });
}

void run(CpuStream& stream, const AttentionOverRows& a) {
  const int64_t scratch_size = int64_t{a.operands.heads} * a.lists.longest();
  stream.parallel_for_with_scratch(a.lists.count(), scratch_size, [&](int64_t task, float* scratch) {
    const auto i = static_cast<int32_t>(task);
    attend_one_query(a.operands, i, {.count = a.lists.length(i), .list = a.rows.data() + a.lists.offset(i)}, scratch,
                     a.y);
  });
}

}  // namespace ds::kernels
