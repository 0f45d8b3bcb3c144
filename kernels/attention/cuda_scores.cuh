// The scores of a block that owns queries, and their gradient, a step of keys at a time.
#pragma once

#include <algorithm>

#include "kernels/attention/cuda_sweep.cuh"

namespace ds::kernels::cuda::tensor_cores {

// Exponentials are taken to the base 2.
constexpr float kLog2E = 1.44269504F;

struct OwnTile : AttentionTile {
  int own_first;  // the first of this warp's rows in the sequence
  AttentionMask mask;

  __device__ explicit OwnTile(const AttentionProblem& p)
      : AttentionTile(p.tiles[blockIdx.x]), own_first(first + warp_row()), mask(p.mask(*this, own_head())) {}

  template <class Void>
  __device__ auto of_queries(const Heads<Void>& x) const {
    return head_rows(x, query_offset, queries);
  }
  template <class Void>
  __device__ auto of_keys(const Heads<Void>& x) const {
    return head_rows(x, key_offset, keys);
  }
  // For a block that owns queries.
  __device__ int keys_seen(bool causal) const { return causal ? min(keys, first + kTile) : keys; }
  __device__ int64_t log_sum_index(const AttentionProblem& p, int query) const {
    return own_head() * p.total_queries + query_offset + query;
  }
};

// Shared memory holds two buffers of keys and values. For relative attention a ring of rows of r follows, in groups of
// 16 distances. Sixteen queries and 16 keys span two groups, and the next 16 keys share one of them. So each warp
// multiplies by each group once, and a warp with later queries comes to it later.
template <class Kind, bool kRelative>
class KeySweep {
  static constexpr int kWidth = Kind::kWidth, kRow = Kind::kRow;

 public:
  static constexpr int kStep = (kRelative ? 2048 : 4096) / kWidth;

 private:
  static constexpr int kBuffer = 2 * kStep * kRow;
  static constexpr int kWarps = kThreads / kWarp, kGroupsInStep = kStep / 16, kRingGroups = kWarps + 2 * kGroupsInStep;

 public:
  static constexpr int kSharedValues =
      std::max(2 * kBuffer + (kRelative ? kRingGroups * 16 * kRow : 0), 2 * kTile * kRow);

  // Calls work(first key, scores, rows of k, rows of v) in each warp that has queries. The scores are not yet scaled,
  // and are minus infinity where a query does not see a key.
  template <class Work>
  __device__ static void run(const AttentionProblem& p, const OwnTile& tile, int end, const Work& work) {
    Factor<kWidth> queries[kRelative ? 2 : 1];
    if constexpr (kRelative) {
      load_own(queries, {tile.of_queries(p.a.q), tile.of_queries(p.a.relative.p)}, tile.own_first);
    } else {
      load_own(queries, {tile.of_queries(p.a.q)}, tile.own_first);
    }
    const RowsIn k = tile.of_keys(p.a.k), v = tile.of_keys(p.a.v);
    const auto fetch = [&](int key, uint16_t* buffer) {
      start_fetch<kStep, kWidth>(buffer, k, key);
      start_fetch<kStep, kWidth>(buffer + kStep * kRow, v, key);
      if constexpr (kRelative) fetch_distances(p.a.relative, tile, key);
    };
    Sums<16> band = {};
    sweep<kStep, kBuffer>(0, end, fetch, [&](int key, const uint16_t* buffer) {
      if (tile.own_first >= tile.queries) return;
      Sums<kStep> scores = {};
      add_dots<Kind::kType>(scores, queries[0], buffer);
      if constexpr (kRelative) add_distance_scores(scores, queries[1], key, band);
      if (key + kStep > tile.keys || (p.causal && key + kStep > tile.own_first)) {
        for_each_sum<kStep>([&](int n, int r) {
          const int seen = p.causal ? min(tile.keys, tile.own_first + row_of(r) + 1) : tile.keys;
          if (key + column_of(n, r) >= seen) scores.at[n][r] = -INFINITY;
        });
      }
      work(key, scores, buffer, buffer + kStep * kRow);
    });
  }

 private:
  // Group 0 begins at the distance -(tile.first + kTile).
  __device__ static uint16_t* group_rows(int group) {
    return dynamic_shared<uint16_t>() + 2 * kBuffer + static_cast<unsigned>(group) % kRingGroups * 16 * kRow;
  }

  __device__ static void fetch_distances(const RelativeOperands<void>& x, const OwnTile& tile, int key) {
    const RowsIn r = head_rows(x.r, x.centre, tile.keys, 1 - tile.keys);
    const int newest = key / 16 + kWarps;
#pragma unroll 1
    for (int group = key == 0 ? 0 : newest; group < newest + kGroupsInStep; ++group) {
      start_fetch<16, kWidth>(group_rows(group), r, 16 * group - tile.first - kTile);
    }
  }

  // `band` carries the last group's products from step to step.
  __device__ static void add_distance_scores(Sums<kStep>& scores, const Factor<kWidth>& p, int key, Sums<16>& band) {
    const int group = (key + kTile - warp_row()) / 16;
    if (key == 0) add_dots<Kind::kType>(band, p, group_rows(group - 1));
#pragma unroll
    for (int part = 0; part < kGroupsInStep; ++part) {
      Sums<16> later = {};
      add_dots<Kind::kType>(later, p, group_rows(group + part));
      add_sheared(scores, part, band, later);
      band = later;
    }
  }
};

// What the backward pass needs of a query's whole row of scores.
struct alignas(8) RowTotals {
  float log_sum;  // to the base 2
  float delta;    // dy . y
};

// Turns scores into P * M, and `slopes` from dy v' into dS. The first lacks the mask's factor and the second the scale.
// Those multiply their products in f32, so P * M stays within 1 and a small dS stays further from fp16's underflow. A
// dS that overflows becomes infinite and makes the gradients so, which lowers the loss scale.
template <int kColumns, class TotalsOf, class Keeps>
__device__ void differentiate(const AttentionProblem& p, float kept, Sums<kColumns>& scores, Sums<kColumns>& slopes,
                              const TotalsOf& totals_of, const Keeps& keeps) {
  const float rate = p.scale * kLog2E;
  const auto with_mask = [&](const auto& is_kept) {
    for_each_sum<kColumns>([&](int n, int r) {
      const RowTotals totals = totals_of(n, r);
      const float weight = two_to_the(scores.at[n][r] * rate - totals.log_sum);
      const bool stays = is_kept(n, r);
      slopes.at[n][r] = weight * ((stays ? slopes.at[n][r] : 0.0F) * kept - totals.delta);
      scores.at[n][r] = stays ? weight : 0.0F;
    });
  };
  if (p.dropout > 0) return with_mask(keeps);
  with_mask([](int /*n*/, int /*r*/) { return true; });
}

struct ForwardResults {
  Heads<const void> y, dy;
  const float* log_sums;
};

// The backward pass of a warp's queries. Past the sequence's end, their dy and their totals are zeros.
template <class Kind>
struct OwnQueries {
  Factor<Kind::kWidth> dy;
  RowTotals totals[2];

  __device__ OwnQueries(const AttentionProblem& p, const OwnTile& tile, const ForwardResults& results) {
    Factor<Kind::kWidth> both[2];
    load_own(both, {tile.of_queries(results.dy), tile.of_queries(results.y)}, tile.own_first);
    dy = both[0];
    float dots[2] = {};
    for_each_sum<Kind::kWidth / 2>([&](int d, int r) {
      const float2 a = widen_pair<Kind::kType>(both[0].at[d][r]), b = widen_pair<Kind::kType>(both[1].at[d][r]);
      dots[r % 2] += a.x * b.x + a.y * b.y;
    });
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const int query = tile.own_first + row_of(2 * row);
      totals[row] = {query < tile.queries ? results.log_sums[tile.log_sum_index(p, query)] * kLog2E : 0,
                     quad_sum(dots[row])};
    }
  }

  // Returns dS and leaves P * M in `scores`, as differentiate() does.
  template <int kStep>
  __device__ Sums<kStep> slopes(const AttentionProblem& p, const OwnTile& tile, int key, Sums<kStep>& scores,
                                const uint16_t* values) const {
    Sums<kStep> result = {};
    add_dots<Kind::kType>(result, dy, values);
    differentiate(
        p, tile.mask.kept, scores, result, [&](int /*n*/, int r) { return totals[r / 2]; },
        [&](int n, int r) { return tile.mask.keeps(tile.own_first + row_of(r), key + column_of(n, r)); });
    return result;
  }
};

}  // namespace ds::kernels::cuda::tensor_cores
