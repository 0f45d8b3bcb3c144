// Attention in tiles that stay in the cache. A tile is transposed, with keys as rows and queries as columns: k and v
// are then left operands, which need no packing, and the softmax needs no sums across a vector's lanes.
#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/attention/cpu_scratch.h"
#include "kernels/attention/cpu_softmax.h"
#include "kernels/attention/own_distances.h"
#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/micro_kernel.h"

namespace ds::kernels {
namespace {

using namespace cpu;

// Up to this many queries, dot products are quicker than a panel that is mostly padding.
constexpr int64_t kFewQueries = 3;
constexpr float kMaskedScore = -std::numeric_limits<float>::infinity();

// One panel of a tile's queries against the distances that it has to the tile's keys: a product with distances as rows,
// in which each query's keys start one row higher than the last one's. A panel wastes far less of it than a whole tile.
struct Band {
  Range columns, distances;

  Band(Range keys, Range queries, int64_t first_column)
      : columns((Range{0, micro_kernel().cols} + first_column) & Range{0, queries.size()}),
        distances(Range{keys.begin - columns.end + 1, keys.end - columns.begin} + -queries.begin) {}

  // Calls visit(element of the tile, element of the band) for each of the panel's scores.
  template <class Visit>
  void pair_up(Matrix tile, Matrix band, const Visit& visit) const {
    const int64_t count = columns.size(), diagonal = 1 - band.stride;
    for (int64_t key = 0; key < tile.rows; ++key) {
      float* __restrict scores = tile.row(key) + columns.begin;
      float* __restrict terms = band.row(key + count - 1);
      for (int64_t c = 0; c < count; ++c) visit(scores[c], terms[c * diagonal]);
    }
  }
};

// A tile's queries as right operands, times the scale.
struct ScaledQueries {
  Packed q, p;
};

// One head of one sequence. Ranges count from the sequence's start.
class Head {
 public:
  Head(const StoredOperands& operands, const AttentionPattern& pattern, int32_t sequence, int32_t head)
      : operands_(operands), pattern_(pattern), sequence_(sequence), head_(head) {
    if (pattern.dropout > 0) {
      mask_.emplace((pattern.mask_keys.of(sequence) / head).bits(), pattern.queries.length(sequence), pattern.dropout);
    }
  }

  Range all_keys() const { return {0, pattern_.keys.length(sequence_)}; }
  Split key_blocks(Range queries, const ProductKernel& kernel) const {
    return Split::at_most(pattern_.causal ? all_keys() & Range{0, queries.end} : all_keys(),
                          kTileKeys / kernel.rows * kernel.rows, kernel.rows);
  }

  template <class Void>
  auto of_queries(Heads<Void> x, Range rows) const {
    return part(x.floats(), rows + pattern_.queries.offset(sequence_));
  }
  template <class Void>
  auto of_keys(Heads<Void> x, Range rows) const {
    return part(x.floats(), rows + pattern_.keys.offset(sequence_));
  }
  // k or v, which in inference may be of bf16.
  Factor stored(Heads<const void> x) const {
    return Factor(x.data, x.dtype, pattern_.keys.total(), int64_t{operands_.heads} * x.width, x.stride)
        .row_range(all_keys() + pattern_.keys.offset(sequence_))
        .col_range(Range{head_, head_ + 1} * x.width);
  }
  int64_t log_sum_index(int64_t query) const {
    return int64_t{head_} * pattern_.queries.total() + pattern_.queries.offset(sequence_) + query;
  }

  ConstMatrix distance_keys(Range distances) const {
    return part(operands_.relative.r.floats(), distances + operands_.relative.centre);
  }
  Matrix of_distances(Heads<float> dr, Range distances) const {
    return part(dr, distances + own_centre(pattern_.keys.offset(sequence_), pattern_.keys.length(sequence_)));
  }

  ScaledQueries scaled_queries(Range queries, TileScratch& scratch) const {
    const auto scaled = [&, scale = operands_.scale()](Heads<const void> x) {
      return scratch.packed(scratch.times(of_queries(x, queries), scale), Order::transposed);
    };
    return {scaled(operands_.q), operands_.relative.given() ? scaled(operands_.relative.p) : Packed()};
  }

  // Trained keys share a large part, which the softmax ignores. Left in, it would take most of bf16's few bits.
  Factor keys(TileScratch& scratch) const {
    const bool centres = scratch.rounds() && operands_.k.dtype == DType::f32;
    return scratch.compact(stored(operands_.k), centres ? usual_key(scratch) : nullptr);
  }

  ScoreTile score(const Factor& k, Range keys, Range queries, const ScaledQueries& scaled, TileScratch& scratch) const {
    const Matrix scores = scratch.matrix(keys.size(), round_up(queries.size(), micro_kernel().cols));
    multiply(k.row_range(keys), Order::as_is, scaled.q, {}, {}, scores);
    if (operands_.relative.given()) add_distance_scores(keys, queries, scaled.p, scratch, scores);
    for (int64_t key = std::max(keys.begin, queries.begin); pattern_.causal && key < keys.end; ++key) {
      std::fill_n(scores.row(key - keys.begin), key - queries.begin, kMaskedScore);
    }
    return {scores, keys.begin, queries.begin, mask_ ? &*mask_ : nullptr};
  }

 private:
  // The mean of a few. With a causal mask it is the first, which every query sees.
  const float* usual_key(TileScratch& scratch) const {
    constexpr int64_t kSample = 16;
    const ConstMatrix k = of_keys(operands_.k, all_keys());
    const int64_t count = std::min(k.rows, pattern_.causal ? 1 : kSample);
    float* mean = scratch.zeros(1, k.cols).data;
    const float share = 1 / static_cast<float>(std::max<int64_t>(count, 1));
    for (int64_t i = 0; i < count; ++i) {
      const float* key = k.row(i * k.rows / count);
      for (int64_t c = 0; c < k.cols; ++c) mean[c] += share * key[c];
    }
    return mean;
  }

  void add_distance_scores(Range keys, Range queries, const Packed& p, TileScratch scratch, Matrix scores) const {
    const int64_t panel = micro_kernel().cols;
    const Matrix terms = scratch.matrix(keys.size() + panel, panel);
    for (int64_t column = 0; column < queries.size(); column += panel) {
      const Band band(keys, queries, column);
      multiply(distance_keys(band.distances), Order::as_is, p, {.col = column}, {},
               terms.row_range({0, band.distances.size()}));
      band.pair_up(scores, terms, [](float& score, float term) { score += term; });
    }
  }

  template <class T>
  Strided<T> part(Heads<T> x, Range rows) const {
    return {x.at(rows.begin, head_), rows.size(), x.width, x.stride};
  }

  const StoredOperands& operands_;
  const AttentionPattern& pattern_;
  int32_t sequence_, head_;
  std::optional<AttentionMask> mask_;
};

Split query_tiles(int64_t queries) { return Split::at_most({0, queries}, kTileQueries, micro_kernel().cols); }

void add_product(const Factor& a, Order order, const Packed& b, Matrix c) {
  multiply(a, order, b, {}, Addend::of(c), c);
}

void copy_transposed(ConstMatrix columns, Matrix to) { micro_kernel().transpose(columns.col_range({0, to.rows}), to); }

void forward_tile(const AttentionForward& a, const Head& head, const Factor& k, const Turned& v, Range queries,
                  TileScratch scratch) {
  const ScaledQueries q = head.scaled_queries(queries, scratch);
  const Matrix outputs = scratch.zeros(a.y.width, round_up(queries.size(), micro_kernel().cols));
  float largest[kTileQueries], sums[kTileQueries] = {};
  std::fill_n(largest, kTileQueries, kMaskedScore);
  const Split blocks = head.key_blocks(queries, scratch.kernel());
  for (int64_t b = 0; b < blocks.count(); ++b) {
    TileScratch rest = scratch;
    const ScoreTile tile = head.score(k, blocks[b], queries, q, rest);
    const Packed weights = rest.blank(tile.scores.rows, tile.scores.cols);
    advance_softmax(tile, largest, sums, outputs, weights);
    add_product(v.part(blocks[b]), v.order, weights, outputs);
  }
  for (int64_t i = 0; i < queries.size(); ++i) {
    if (a.log_sums.given())
      a.log_sums.as<float>()[head.log_sum_index(queries.begin + i)] = largest[i] + std::log(sums[i]);
    sums[i] = blocks.count() > 0 ? 1 / sums[i] : 0;
  }
  scale_columns(sums, outputs);
  copy_transposed(outputs, head.of_queries(a.y, queries));
}

// Collects dp for a tile of queries, and adds their terms to dr.
class RelativeGradient {
 public:
  RelativeGradient(const AttentionBackward& a, Heads<float> own_dr, const Head& head, Range queries,
                   TileScratch& scratch)
      : a_(a),
        own_dr_(own_dr),
        head_(head),
        queries_(queries),
        dp_columns_(scratch.zeros(a.dp.width, round_up(queries.size(), micro_kernel().cols))) {}

  void add(Range keys, Matrix slopes, TileScratch scratch) const {
    const int64_t panel = micro_kernel().cols;
    for (int64_t column = 0; column < queries_.size(); column += panel) {
      TileScratch rest = scratch;
      const Band band(keys, queries_, column);
      const Matrix terms = rest.zeros(band.distances.size(), panel), dr = head_.of_distances(own_dr_, band.distances);
      band.pair_up(slopes, terms, [](float slope, float& term) { term = slope; });
      const Packed p_rows =
          rest.packed(head_.of_queries(a_.operands.relative.p, band.columns + queries_.begin), Order::as_is);
      add_product(terms.col_range({0, band.columns.size()}), Order::as_is, p_rows, dr);
      const Packed packed_terms = rest.packed(terms, Order::as_is);
      const Turned r = rest.turned(head_.distance_keys(band.distances));
      add_product(r.stored, r.order, packed_terms, dp_columns_.col_range({column, column + panel}));
    }
  }

  void store() const { copy_transposed(dp_columns_, head_.of_queries(a_.dp, queries_)); }

 private:
  const AttentionBackward& a_;
  Heads<float> own_dr_;
  const Head& head_;
  Range queries_;
  Matrix dp_columns_;
};

// A head's k and v in the forms that its backward pass reads, and the sums of their gradients.
struct KeysInBackward {
  Factor k, v;
  Turned k_turned;
  Matrix dk, dv;

  KeysInBackward(const StoredOperands& a, const Head& head, TileScratch& scratch)
      : k(head.keys(scratch)),
        v(scratch.compact(head.stored(a.v))),
        k_turned(scratch.rounds() ? scratch.turned(k) : Turned{k, Order::transposed}),
        dk(scratch.dense_zeros(k.view.rows, k.view.cols)),
        dv(scratch.dense_zeros(v.view.rows, v.view.cols)) {}
};

// Sets the tile's dq and dp, and adds its terms to dk, dv and dr.
void backward_tile(const AttentionBackward& a, Heads<float> own_dr, const Head& head, const KeysInBackward& all,
                   Range queries, TileScratch scratch) {
  const ConstMatrix y = head.of_queries(a.y, queries), dy = head.of_queries(a.dy, queries);
  float log_sums[kTileQueries] = {}, deltas[kTileQueries] = {};
  std::copy_n(a.log_sums.as<float>() + head.log_sum_index(queries.begin), queries.size(), log_sums);
  for (int64_t i = 0; i < y.rows; ++i) deltas[i] = dot_product(y.row(i), dy.row(i), y.cols);
  const ScaledQueries q_columns = head.scaled_queries(queries, scratch);
  const Packed dy_columns = scratch.packed(dy, Order::transposed);
  const Packed q_rows = scratch.packed(head.of_queries(a.operands.q, queries), Order::as_is);
  const Packed dy_rows = scratch.packed(dy, Order::as_is);
  const Matrix dq_columns = scratch.zeros(a.dq.width, round_up(queries.size(), micro_kernel().cols));
  std::optional<RelativeGradient> relative;
  if (a.operands.relative.given()) relative.emplace(a, own_dr, head, queries, scratch);
  const Range unpadded{0, queries.size()};
  const Split blocks = head.key_blocks(queries, scratch.kernel());
  for (int64_t b = 0; b < blocks.count(); ++b) {
    const Range keys = blocks[b];
    TileScratch rest = scratch;
    const ScoreTile tile = head.score(all.k, keys, queries, q_columns, rest);
    const Matrix dweights = rest.matrix(keys.size(), tile.scores.cols);
    multiply(all.v.row_range(keys), Order::as_is, dy_columns, {}, {}, dweights);
    const TileResults results{tile.scores, dweights, rest.rounds() && !relative ? DType::bf16 : DType::f32};
    softmax_gradient(tile, log_sums, deltas, a.operands.scale(), dweights, results);
    const Factor weights = results.as_factor(results.weights), slopes = results.as_factor(results.slopes);
    add_product(weights.col_range(unpadded), Order::as_is, dy_rows, all.dv.row_range(keys));
    add_product(slopes.col_range(unpadded), Order::as_is, q_rows, all.dk.row_range(keys));
    if (relative) relative->add(keys, results.slopes, rest);
    add_product(all.k_turned.part(keys), all.k_turned.order, rest.packed(slopes, Order::as_is), dq_columns);
  }
  copy_transposed(dq_columns, head.of_queries(a.dq, queries));
  if (relative) relative->store();
}

// A task has a whole head, so that it alone adds into that head's dk and dv.
void backward_heads(CpuStream& stream, const AttentionBackward& a, Heads<float> own_dr) {
  const Layout& queries = a.pattern.queries;
  const int64_t tasks = int64_t{queries.count()} * a.operands.heads;
  const int64_t scratch_size = TileScratch::size(a.operands, a.pattern.keys.longest(), /*forms=*/5);
  stream.parallel_for_with_scratch(tasks, scratch_size, [&](int64_t task, float* memory) {
    const int32_t sequence = queries.longest_first()[task % queries.count()];
    const Head head(a.operands, a.pattern, sequence, static_cast<int32_t>(task / queries.count()));
    TileScratch scratch(memory, a.operands, a.precision);
    const KeysInBackward all(a.operands, head, scratch);
    const Split tiles = query_tiles(queries.length(sequence));
    for (int64_t t = 0; t < tiles.count(); ++t) backward_tile(a, own_dr, head, all, tiles[t], scratch);
    scale_matrix(all.dk, 1, head.of_keys(a.dk, head.all_keys()));
    scale_matrix(all.dv, 1, head.of_keys(a.dv, head.all_keys()));
  });
}

// One query with some heads, by dot products; or else some tiles of one head, which share its forms of k and v.
struct ForwardTask {
  int32_t sequence;
  Range heads, parts;
  bool by_dots;
};

std::vector<ForwardTask> forward_tasks(const AttentionForward& a, int64_t threads) {
  constexpr int64_t kTasksPerThread = 4;
  const AttentionPattern& p = a.pattern;
  const int64_t heads = a.operands.heads, queries = p.queries.total();
  const int64_t most_tiles = ceil_div(heads * queries, kTileQueries * kTasksPerThread * threads);
  const bool dots_suffice = !a.log_sums.given() && p.dropout == 0 && !p.causal && !a.operands.relative.given();
  std::vector<ForwardTask> tasks;
  for (const int32_t s : p.queries.longest_first()) {
    const int64_t length = p.queries.length(s);
    if (length == 0) continue;
    const bool by_dots = dots_suffice && length <= kFewQueries;
    const Split groups = Split::into({0, heads}, by_dots ? threads / std::gcd(threads, queries) : heads);
    const Split parts =
        by_dots ? Split::into({0, length}, length) : Split::at_most({0, query_tiles(length).count()}, most_tiles);
    for (int64_t g = 0; g < groups.count(); ++g) {
      for (int64_t i = 0; i < parts.count(); ++i) tasks.push_back({s, groups[g], parts[i], by_dots});
    }
  }
  return tasks;
}

}  // namespace

void run(CpuStream& stream, const AttentionForward& a) {
  const AttentionPattern& p = a.pattern;
  const std::vector<ForwardTask> tasks = forward_tasks(a, stream.threads());
  const int64_t scratch_size = std::max(TileScratch::size(a.operands, p.keys.longest(), /*forms=*/2),
                                        int64_t{a.operands.heads} * p.keys.longest());
  stream.parallel_for_with_scratch(std::ssize(tasks), scratch_size, [&](int64_t index, float* memory) {
    const auto [s, heads, parts, by_dots] = tasks[index];
    if (by_dots) {
      return attend_one_query(a.operands, p.queries.offset(s) + parts.begin, heads,
                              {.count = p.keys.length(s), .first = p.keys.offset(s)}, memory, a.y.floats());
    }
    const Head head(a.operands, p, s, static_cast<int32_t>(heads.begin));
    TileScratch scratch(memory, a.operands, a.precision);
    const Factor k = head.keys(scratch);
    const Turned v = scratch.turned(head.stored(a.operands.v));
    const Split tiles = query_tiles(p.queries.length(s));
    for (int64_t t = parts.begin; t < parts.end; ++t) forward_tile(a, head, k, v, tiles[t], scratch);
  });
}

void run(CpuStream& stream, const AttentionBackward& a) {
  if (!a.operands.relative.given()) return backward_heads(stream, a, {});
  sum_own_distances(stream, a, [&](Heads<float> own_dr) { backward_heads(stream, a, own_dr); });
}

}  // namespace ds::kernels
