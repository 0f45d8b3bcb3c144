// Attention's plain kernels, which multiply in f32 and are bound by arithmetic. A block owns 64 queries or 64 keys of
// one head and 64 columns of its result (grid z), and sweeps the other side. Each result has one writer.
#include <vector>

#include "kernels/attention/cuda_band.cuh"
#include "kernels/attention/cuda_tensor_cores.h"
#include "kernels/attention/cuda_tile.cuh"
#include "kernels/attention/own_distances.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// One head of one sequence: what a block works on.
struct Head {
  AttentionTile tile;
  int index;
  bool causal, drops;
  AttentionMask mask;
  int64_t first_statistic;  // in a [heads, queries] array

  __device__ explicit Head(const AttentionProblem& p)
      : tile(p.tiles[blockIdx.x]),
        index(static_cast<int>(blockIdx.y)),
        causal(p.causal),
        drops(p.dropout > 0),
        mask(p.mask(tile, index)),
        first_statistic(index * p.total_queries + tile.query_offset) {}

  template <class T>
  __device__ TileRows<T> of_queries(Heads<T> x, int first) const {
    return tile_rows(x, index, tile.query_offset + first, tile.queries - first);
  }
  template <class T>
  __device__ TileRows<T> of_keys(Heads<T> x, int first) const {
    return tile_rows(x, index, tile.key_offset + first, tile.keys - first);
  }
  // The keys of the distances between a tile of queries and a tile of keys.
  __device__ BandRows band(const RelativeOperands<void>& x, int query, int key) const {
    const int queries = min(tile.queries - query, kTile), keys = min(tile.keys - key, kTile);
    return {x.r, index, x.centre + key - query - (queries - 1), queries + keys - 1};
  }
  // For a block that owns queries.
  __device__ int keys_seen() const { return causal ? min(tile.keys, tile.first + kTile) : tile.keys; }
  __device__ bool sees(int query, int key) const { return key < tile.keys && (!causal || key <= query); }
  __device__ float factor(int query, int key) const { return drops ? mask(query, key) : 1.0F; }
};

// scores += the tile of scores, before the scale, that starts at this query and key; or its transpose.
template <bool kRelative, bool kRowsAreKeys>
__device__ void add_tile_scores(const StoredOperands& a, const Head& head, int query, int key, TileBuffers& shared,
                                Patch& scores) {
  const auto q = head.of_queries(a.q, query), k = head.of_keys(a.k, key);
  add_scores(kRowsAreKeys ? k : q, kRowsAreKeys ? q : k, shared, scores);
  if constexpr (kRelative) {
    add_band_scores<kRowsAreKeys>(head.of_queries(a.relative.p, query), head.band(a.relative, query, key), shared,
                                  scores);
  }
}

// Where the compiler knows that all values are f32, it leaves registers for a second block.
template <bool kRelative, bool kAllF32 = false>
__global__ void __launch_bounds__(kBlock, kAllF32 ? 2 : 1) attend(AttentionProblem p, Heads<void> y, float* log_sums) {
  if constexpr (kAllF32) p.a.q.dtype = p.a.k.dtype = p.a.v.dtype = y.dtype = DType::f32;
  __shared__ TileBuffers shared;
  const Head head(p);
  const int first = head.tile.first;
  const auto q = head.of_queries(p.a.q, first);
  Patch outputs = {};
  float largest[kPatch] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY}, sums[kPatch] = {};
  for (int key = 0; key < head.keys_seen(); key += kTile) {
    Patch scores = {};
    add_tile_scores<kRelative, false>(p.a, head, first, key, shared, scores);
#pragma unroll
    for (int i = 0; i < kPatch; ++i) {
      const int query = first + patch_row(i);
      float now = largest[i];
#pragma unroll
      for (int j = 0; j < kPatch; ++j) {
        scores[i][j] = head.sees(query, key + score_column(j)) ? scores[i][j] * p.scale : -INFINITY;
        now = fmaxf(now, scores[i][j]);
      }
      now = row_max(now);
      const float shrink = __expf(largest[i] - now);
      largest[i] = now;
      sums[i] *= shrink;
#pragma unroll
      for (int j = 0; j < kPatch; ++j) {
        const float weight = __expf(scores[i][j] - now);
        sums[i] += weight;
        scores[i][j] = weight * head.factor(query, key + score_column(j));
        outputs[i][j] *= shrink;
      }
    }
    add_weighted(scores, q.rows, head.of_keys(p.a.v, key), shared, outputs);
  }
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
    const float sum = row_sum(sums[i]), share = head.tile.keys > 0 ? 1 / sum : 0;
#pragma unroll
    for (float& output : outputs[i]) output *= share;
    if (log_sums != nullptr && first_output_column() + output_column(0) == 0 && patch_row(i) < q.rows) {
      log_sums[head.first_statistic + first + patch_row(i)] = largest[i] + logf(sum);
    }
  }
  store_outputs(outputs, head.of_queries(y, first));
}

// deltas[head, query] = dy . y
__global__ void find_deltas(int64_t queries, int heads, Heads<const void> y, Heads<const void> dy, float* deltas) {
  for (const int64_t i : warp_stride(queries * heads)) {
    const auto head = static_cast<int32_t>(i / queries);
    const FloatsIn a = values_from(y, i % queries, head), b = values_from(dy, i % queries, head);
    float sum = 0;
    for (const int c : lane_stride(y.width)) sum += a.get(c) * b.get(c);
    sum = warp_sum(sum);
    if (lane() == 0) deltas[i] = sum;
  }
}

struct Upstream {
  Heads<const void> dy;
  const float *log_sums, *deltas;
};

// Turns zeros into P * M and dS for the tile that starts at this query and key, or into their transposes.
template <bool kRelative, bool kRowsAreKeys>
__device__ void differentiate_tile(const AttentionProblem& p, const Head& head, const Upstream& up, int first_query,
                                   int first_key, TileBuffers& shared, Patch& weights, Patch& slopes) {
  const auto dy = head.of_queries(up.dy, first_query), v = head.of_keys(p.a.v, first_key);
  add_tile_scores<kRelative, kRowsAreKeys>(p.a, head, first_query, first_key, shared, weights);
  add_scores(kRowsAreKeys ? v : dy, kRowsAreKeys ? dy : v, shared, slopes);
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      const int query = first_query + (kRowsAreKeys ? score_column(j) : patch_row(i));
      const int key = first_key + (kRowsAreKeys ? patch_row(i) : score_column(j));
      const int64_t at = head.first_statistic + min(query, head.tile.queries - 1);
      const bool seen = query < head.tile.queries && head.sees(query, key);
      const float weight = seen ? __expf(weights[i][j] * p.scale - __ldg(up.log_sums + at)) : 0.0F;
      const float factor = head.factor(query, key);
      slopes[i][j] = p.scale * weight * (slopes[i][j] * factor - __ldg(up.deltas + at));
      weights[i][j] = weight * factor;
    }
  }
}

template <bool kRelative>
__global__ void __launch_bounds__(kBlock, 1)
    query_gradients(AttentionProblem p, Upstream up, Heads<void> dq, Heads<void> dp) {
  __shared__ TileBuffers shared;
  const Head head(p);
  const int query = head.tile.first, rows = head.of_queries(dq, query).rows;
  Patch dq_sums = {}, dp_sums = {};
  for (int key = 0; key < head.keys_seen(); key += kTile) {
    Patch weights = {}, slopes = {};
    differentiate_tile<kRelative, false>(p, head, up, query, key, shared, weights, slopes);
    add_weighted(slopes, rows, head.of_keys(p.a.k, key), shared, dq_sums);
    if constexpr (kRelative) add_band_weighted(slopes, rows, head.band(p.a.relative, query, key), shared, dp_sums);
  }
  store_outputs(dq_sums, head.of_queries(dq, query));
  if constexpr (kRelative) store_outputs(dp_sums, head.of_queries(dp, query));
}

template <bool kRelative>
__global__ void __launch_bounds__(kBlock, 1)
    key_gradients(AttentionProblem p, Upstream up, Heads<void> dk, Heads<void> dv) {
  __shared__ TileBuffers shared;
  const Head head(p);
  const auto k = head.of_keys(p.a.k, head.tile.first);
  Patch dk_sums = {}, dv_sums = {};
  for (int query = p.causal ? head.tile.first : 0; query < head.tile.queries; query += kTile) {
    Patch weights = {}, slopes = {};
    differentiate_tile<kRelative, true>(p, head, up, query, head.tile.first, shared, weights, slopes);
    add_weighted(weights, k.rows, head.of_queries(up.dy, query), shared, dv_sums);
    add_weighted(slopes, k.rows, head.of_queries(p.a.q, query), shared, dk_sums);
  }
  store_outputs(dk_sums, head.of_keys(dk, head.tile.first));
  store_outputs(dv_sums, head.of_keys(dv, head.tile.first));
}

// A block owns a diagonal of tiles, which all have the same band of distances.
__global__ void __launch_bounds__(kBlock, 1) distance_gradient(AttentionProblem p, Upstream up, Heads<float> dr) {
  __shared__ TileBuffers shared;
  const Head head(p);
  const int diagonal = head.tile.first, length = head.tile.keys;
  Patch sums[kBandTiles] = {};
  for (int query = max(-diagonal, 0); query < min(length, length - diagonal); query += kTile) {
    Patch weights = {}, slopes = {}, band[kBandTiles];
    differentiate_tile<true, false>(p, head, up, query, query + diagonal, shared, weights, slopes);
    spread_over_band<true>(slopes, kTile, shared, band);
#pragma unroll
    for (int half = 0; half < kBandTiles; ++half) {
      add_weighted(band[half], kTile, head.of_queries(p.a.relative.p, query), shared, sums[half]);
    }
  }
  float* centre = dr.at(own_centre(head.tile.key_offset, length), head.index);
#pragma unroll
  for (int i = 0; i < kBandTiles * kPatch; ++i) {
    const int half = i / kPatch, distance = diagonal - (kTile - 1) + half * kTile + patch_row(i % kPatch);
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      const int column = first_output_column() + output_column(j);
      if (-length < distance && distance < length && column < dr.width) {
        centre[distance * dr.stride + column] += sums[half][i % kPatch][j];
      }
    }
  }
}

// Neighbouring diagonals share distances, so the even and the odd ones take turns.
std::vector<AttentionTile> diagonals_of(const AttentionPattern& pattern, int32_t parity) {
  std::vector<AttentionTile> diagonals;
  for (const int32_t s : pattern.keys.longest_first()) {
    for (int32_t first = parity * kTile; first < pattern.keys.length(s); first += 2 * kTile) {
      diagonals.push_back(tile_at(pattern, s, first));
      if (first > 0) diagonals.push_back(tile_at(pattern, s, -first));
    }
  }
  return diagonals;
}

template <class Kernel, class... Rest>
void launch_on_tiles(CudaStream& stream, Kernel kernel, const StoredOperands& a, const AttentionPattern& pattern,
                     const std::vector<AttentionTile>& tiles, int result_width, const Rest&... rest) {
  const dim3 blocks(tiles.size(), a.heads, ceil_div(result_width, kTile));
  launch(stream, kernel, {.blocks = blocks}, problem_on_device(stream, a, pattern, tiles), rest...);
}

}  // namespace

void run(CudaStream& stream, const AttentionForward& a) {
  if (tensor_cores::can_run(stream, a)) return tensor_cores::forward(stream, a);
  const StoredOperands& x = a.operands;
  if (is_narrow(x.q.dtype)) {
    stream.note_slow_path(
        "attention runs in fp32: tensor cores need heads of 64 or 128, and a GPU and a build for "
        "Ampere or later");
  }
  const bool all_f32 = !is_narrow(x.q.dtype) && !is_narrow(x.k.dtype) && !is_narrow(x.v.dtype) && !is_narrow(a.y.dtype);
  const auto without_distances = all_f32 ? attend<false, true> : attend<false>;
  launch_on_tiles(stream, x.relative.given() ? attend<true> : without_distances, x, a.pattern,
                  tiles_of(a.pattern, a.pattern.queries), a.y.width, a.y, a.log_sums.as<float>());
}

void run(CudaStream& stream, const AttentionBackward& a) {
  const bool relative = a.operands.relative.given();
  if (tensor_cores::can_run(stream, a)) {
    return relative ? tensor_cores::relative_backward(stream, a) : tensor_cores::backward(stream, a);
  }
  const AttentionPattern& p = a.pattern;
  const int64_t statistics = int64_t{p.queries.total()} * a.operands.heads;
  const Buffer deltas = stream.allocate_array<float>(statistics);
  launch(stream, find_deltas, warp_per_row(statistics), p.queries.total(), a.operands.heads, a.y, a.dy,
         deltas.as<float>());
  const Upstream up{a.dy, a.log_sums.as<float>(), deltas.as<float>()};
  launch_on_tiles(stream, relative ? query_gradients<true> : query_gradients<false>, a.operands, p,
                  tiles_of(p, p.queries), a.dq.width, up, a.dq, a.dp);
  launch_on_tiles(stream, relative ? key_gradients<true> : key_gradients<false>, a.operands, p, tiles_of(p, p.keys),
                  std::max(a.dk.width, a.dv.width), up, a.dk, a.dv);
  if (!relative) return;
  sum_own_distances(stream, a, [&](Heads<float> own_dr) {
    for (const int32_t parity : {0, 1}) {
      launch_on_tiles(stream, distance_gradient, a.operands, p, diagonals_of(p, parity), own_dr.width, up, own_dr);
    }
  });
}

}  // namespace ds::kernels
