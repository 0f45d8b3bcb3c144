// Attention in tiles, bound by arithmetic. A block owns 64 queries or 64 keys (grid x, from a list that the host
// builds) of one head (y) and 64 columns of its result (z), and sweeps the other side. Each result has one writer.
#include <vector>

#include "kernels/attention/cuda_tile.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

struct Tile {
  int32_t sequence;
  int32_t query_offset, queries, key_offset, keys;  // of the sequence
  int32_t first;                                    // owned row, in the sequence
};

struct AttentionProblem {
  AttentionOperands a;
  const Tile* tiles;
  const uint64_t* mask_keys;
  int64_t total_queries;
  float scale, dropout;
  bool causal;
};

// One head of one sequence: what a block works on.
struct Head {
  Tile tile;
  int index;
  bool causal, drops;
  AttentionMask mask;
  int64_t first_statistic;  // in a [heads, queries] array

  __device__ explicit Head(const AttentionProblem& p)
      : tile(p.tiles[blockIdx.x]),
        index(static_cast<int>(blockIdx.y)),
        causal(p.causal),
        drops(p.dropout > 0),
        mask(drops ? p.mask_keys[tile.sequence * p.a.heads + index] : 0, tile.queries, p.dropout),
        first_statistic(index * p.total_queries + tile.query_offset) {}

  template <class T>
  __device__ TileRows<T> of_queries(Heads<T> x, int first) const {
    return tile_rows(x, index, tile.query_offset + first, tile.queries - first);
  }
  template <class T>
  __device__ TileRows<T> of_keys(Heads<T> x, int first) const {
    return tile_rows(x, index, tile.key_offset + first, tile.keys - first);
  }
  // For a block that owns queries.
  __device__ int keys_seen() const { return causal ? min(tile.keys, tile.first + kTile) : tile.keys; }
  __device__ bool sees(int query, int key) const { return key < tile.keys && (!causal || key <= query); }
  __device__ float factor(int query, int key) const { return drops ? mask(query, key) : 1.0F; }
};

__global__ void __launch_bounds__(kBlock, 2) attend(AttentionProblem p, Heads<float> y, float* log_sums) {
  __shared__ TileBuffers shared;
  const Head head(p);
  const int first = head.tile.first;
  const auto q = head.of_queries(p.a.q, first);
  Patch outputs = {};
  float largest[kPatch] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY}, sums[kPatch] = {};
  for (int key = 0; key < head.keys_seen(); key += kTile) {
    Patch scores = {};
    add_scores(q, head.of_keys(p.a.k, key), shared, scores);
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
__global__ void find_deltas(int64_t queries, int heads, Heads<const float> y, Heads<const float> dy, float* deltas) {
  for (const int64_t i : warp_stride(queries * heads)) {
    const auto head = static_cast<int32_t>(i / queries);
    const float *a = y.at(i % queries, head), *b = dy.at(i % queries, head);
    float sum = 0;
    for (const int c : lane_stride(y.width)) sum += a[c] * b[c];
    sum = warp_sum(sum);
    if (lane() == 0) deltas[i] = sum;
  }
}

struct Upstream {
  Heads<const float> dy;
  const float *log_sums, *deltas;
};

// Turns `weights` from q k' into P * M, and `slopes` from dy v' into dS, or the same for their transposes.
template <bool kRowsAreKeys>
__device__ void differentiate_softmax(const Head& head, float scale, const Upstream& up, int first_column,
                                      Patch& weights, Patch& slopes) {
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      const int row = head.tile.first + patch_row(i), column = first_column + score_column(j);
      const int query = kRowsAreKeys ? column : row, key = kRowsAreKeys ? row : column;
      const int64_t at = head.first_statistic + min(query, head.tile.queries - 1);
      const bool seen = query < head.tile.queries && head.sees(query, key);
      const float weight = seen ? __expf(weights[i][j] * scale - __ldg(up.log_sums + at)) : 0.0F;
      const float factor = head.factor(query, key);
      slopes[i][j] = scale * weight * (slopes[i][j] * factor - __ldg(up.deltas + at));
      weights[i][j] = weight * factor;
    }
  }
}

__global__ void __launch_bounds__(kBlock, 2) query_gradient(AttentionProblem p, Upstream up, Heads<float> dq) {
  __shared__ TileBuffers shared;
  const Head head(p);
  const auto q = head.of_queries(p.a.q, head.tile.first), dy = head.of_queries(up.dy, head.tile.first);
  Patch sums = {};
  for (int key = 0; key < head.keys_seen(); key += kTile) {
    Patch weights = {}, slopes = {};
    add_scores(q, head.of_keys(p.a.k, key), shared, weights);
    add_scores(dy, head.of_keys(p.a.v, key), shared, slopes);
    differentiate_softmax<false>(head, p.scale, up, key, weights, slopes);
    add_weighted(slopes, q.rows, head.of_keys(p.a.k, key), shared, sums);
  }
  store_outputs(sums, head.of_queries(dq, head.tile.first));
}

__global__ void __launch_bounds__(kBlock)
    key_gradients(AttentionProblem p, Upstream up, Heads<float> dk, Heads<float> dv) {
  __shared__ TileBuffers shared;
  const Head head(p);
  const auto k = head.of_keys(p.a.k, head.tile.first), v = head.of_keys(p.a.v, head.tile.first);
  Patch dk_sums = {}, dv_sums = {};
  for (int query = p.causal ? head.tile.first : 0; query < head.tile.queries; query += kTile) {
    Patch weights = {}, slopes = {};
    add_scores(k, head.of_queries(p.a.q, query), shared, weights);
    add_scores(v, head.of_queries(up.dy, query), shared, slopes);
    differentiate_softmax<true>(head, p.scale, up, query, weights, slopes);
    add_weighted(weights, k.rows, head.of_queries(up.dy, query), shared, dv_sums);
    add_weighted(slopes, k.rows, head.of_queries(p.a.q, query), shared, dk_sums);
  }
  store_outputs(dk_sums, head.of_keys(dk, head.tile.first));
  store_outputs(dv_sums, head.of_keys(dv, head.tile.first));
}

// Launches `kernel` on the tiles of `owned`, which is the pattern's queries or its keys.
template <class Kernel, class... Rest>
void launch_on_tiles(CudaStream& stream, Kernel kernel, const AttentionOperands& a, const AttentionPattern& pattern,
                     const Layout& owned, int result_width, const Rest&... rest) {
  const Layout &queries = pattern.queries, &keys = pattern.keys;
  std::vector<Tile> tiles;
  for (const int32_t s : owned.longest_first()) {
    for (int32_t first = 0; first < owned.length(s); first += kTile) {
      tiles.push_back({s, queries.offset(s), queries.length(s), keys.offset(s), keys.length(s), first});
    }
  }
  const Buffer tile_list = stream.upload_array<Tile>(tiles), mask_keys = stream.upload_array(pattern.mask_keys);
  const AttentionProblem problem{.a = a,
                                 .tiles = tile_list.as<Tile>(),
                                 .mask_keys = mask_keys.as<uint64_t>(),
                                 .total_queries = queries.total(),
                                 .scale = a.scale(),
                                 .dropout = pattern.dropout,
                                 .causal = pattern.causal};
  const dim3 blocks(tiles.size(), a.heads, ceil_div(result_width, kTile));
  launch(stream, kernel, {.blocks = blocks}, problem, rest...);
}

}  // namespace

void run(CudaStream& stream, const AttentionForward& a) {
  launch_on_tiles(stream, attend, a.operands, a.pattern, a.pattern.queries, a.y.width, a.y, a.log_sums.as<float>());
}

void run(CudaStream& stream, const AttentionBackward& a) {
  const AttentionPattern& p = a.pattern;
  const int64_t statistics = int64_t{p.queries.total()} * a.operands.heads;
  const Buffer deltas = stream.allocate_array<float>(statistics);
  launch(stream, find_deltas, warp_per_row(statistics), p.queries.total(), a.operands.heads, a.y, a.dy,
         deltas.as<float>());
  const Upstream up{a.dy, a.log_sums.as<float>(), deltas.as<float>()};
  launch_on_tiles(stream, query_gradient, a.operands, p, p.queries, a.dq.width, up, a.dq);
  launch_on_tiles(stream, key_gradients, a.operands, p, p.keys, std::max(a.dk.width, a.dv.width), up, a.dk, a.dv);
}

}  // namespace ds::kernels
