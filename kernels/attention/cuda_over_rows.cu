// Attention over rows, with blocks that each take one head of one query. It reads every key and value once and does
// little with them, so its speed is that of memory, if enough loads are under way.
//
// In the fast kernel a few neighbouring lanes form a team, which reads a key 16 bytes to a lane. The teams of a block
// share out the keys, each under a running softmax of its own, and their parts are merged at the end. If there are too
// few queries to fill a GPU, several blocks share the keys too, and a second launch merges their parts.
#include <algorithm>
#include <bit>
#include <cfloat>

#include "kernels/attention/over_rows.h"
#include "kernels/base/cuda/reduce.cuh"
#include "kernels/base/cuda/rows.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

// The block's head in each row of a matrix.
struct OwnHead {
  FloatsIn values;
  int64_t first, stride;
  int width;

  OwnHead(const InColumns& x, int32_t heads)
      : values(x.matrix), first(x.first), stride(x.matrix.cols), width(static_cast<int>(x.count / heads)) {}

  __device__ int64_t at(int64_t row, int column) const { return row * stride + (first + blockIdx.y * width + column); }
  __device__ float get(int64_t row, int column) const { return values.get(at(row, column)); }
};

// The grid is [queries, heads, shares of the keys]. So the hypotheses of a beam run side by side, and find each other's
// keys in the cache.
struct OneQuery {
  OwnHead q, k, v;
  float scale;
  const KeySpan* spans;
  const int32_t* list;
  FloatsOut y;

  __device__ int row_of(int key) const { return list != nullptr ? list[key] : key; }
  __device__ static int64_t head_index() { return int64_t{blockIdx.x} * gridDim.y + blockIdx.y; }
  __device__ void set_result(int column, float total, float sum) const {
    y.set(head_index() * v.width + column, sum == 0 ? 0.0F : total / sum);
  }
};

// One warp. The lanes take a key each to score 32 keys, and then a column each to add their values.
__global__ void attend_over_rows(OneQuery a) {
  float* weights = dynamic_shared<float>();
  float* totals = weights + kWarp;
  const KeySpan span = a.spans[blockIdx.x];
  for (const int c : lane_stride(a.v.width)) totals[c] = 0;
  float largest = -INFINITY, sum = 0;
  for (int first = span.first, end = first + span.count; first < end; first += kWarp) {
    const int count = min(end - first, kWarp);
    float score = -INFINITY;
    if (lane() < count) {
      const int row = a.row_of(first + lane());
      float dot = 0;
      for (int c = 0; c < a.k.width; ++c) dot += a.q.get(blockIdx.x, c) * a.k.get(row, c);
      score = dot * a.scale;
    }
    const float now = fmaxf(largest, warp_max(score)), shrink = __expf(largest - now), weight = __expf(score - now);
    largest = now;
    sum = sum * shrink + warp_sum(weight);
    weights[lane()] = weight;
    __syncwarp();
    for (const int c : lane_stride(a.v.width)) {
      float total = totals[c] * shrink;
      for (int j = 0; j < count; ++j) total += weights[j] * a.v.get(a.row_of(first + j), c);
      totals[c] = total;
    }
    __syncwarp();
  }
  for (const int c : lane_stride(a.v.width)) a.set_result(c, totals[c], sum);
}

// Eight values as they lie in memory. They are widened only when they are used, so that many loads go out together.
template <DType kType>
struct StoredUnit {
  static constexpr int kWords = size_of(kType) / 2;
  uint4 words[kWords];

  __device__ void load(const OwnHead& x, int64_t row, int column) {
    const uint4* from = static_cast<const uint4*>(x.values.data) + (x.at(row, column) >> 3) * kWords;
#pragma unroll
    for (int w = 0; w < kWords; ++w) words[w] = __ldg(from + w);
  }

  __device__ Pack<kNarrowUnit> widened() const {
    if constexpr (kType == DType::f32) {
      const uint4 a = words[0], b = words[1];
      const uint32_t bits[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
      return pack_of<kNarrowUnit>([&](int c) { return __int_as_float(static_cast<int>(bits[c])); });
    } else {
      return widen_unit<kType>(words[0]);
    }
  }
};

// A softmax over some of the keys, for one column of the values. `sum` and `total` are relative to exp(largest).
struct SoftmaxPart {
  float largest, sum, total;
};

// A part for all columns is stored as `largest`, `sum` and then the totals.
constexpr int kPartHeader = 2;

__device__ SoftmaxPart merge_parts(const float* parts, int count, int width, int column) {
  const int stride = kPartHeader + width;
  SoftmaxPart all{-FLT_MAX, 0, 0};
  for (int p = 0; p < count; ++p) all.largest = fmaxf(all.largest, parts[p * stride]);
  for (const float* part = parts; part != parts + count * stride; part += stride) {
    const float share = __expf(part[0] - all.largest);
    all.sum += share * part[1];
    all.total += share * part[kPartHeader + column];
  }
  return all;
}

// A team loads this many keys and their values before it uses any.
constexpr int kKeysInFlight = 4;

// A block is [lanes of a team, teams]. A team that runs out of keys reads the last one again and gives it no weight,
// and a lane past the head's width reads column 0 for nothing. So no load waits for a branch.
template <DType kType>
__global__ void __launch_bounds__(kBlock) attend_in_teams(OneQuery a, float* of_blocks) {
  const int team = static_cast<int>(threadIdx.y), teams = static_cast<int>(blockDim.y);
  const int column = static_cast<int>(threadIdx.x) * kNarrowUnit;
  const int key_column = column < a.k.width ? column : 0, value_column = column < a.v.width ? column : 0;
  const KeySpan span = a.spans[blockIdx.x];
  const int share = static_cast<int>((span.count + gridDim.z - 1) / gridDim.z);
  const int begin = span.first + static_cast<int>(blockIdx.z) * share;
  const int end = min(begin + share, span.first + span.count);

  const Pack<kNarrowUnit> query =
      a.q.values.load<kNarrowUnit>(a.q.at(blockIdx.x, key_column)) * (column < a.k.width ? a.scale : 0.0F);
  Pack<kNarrowUnit> totals{};
  float largest = -FLT_MAX, sum = 0;
  for (int first = begin; first < end; first += kKeysInFlight * teams) {
    int rows[kKeysInFlight];
    StoredUnit<kType> keys[kKeysInFlight], values[kKeysInFlight];
    float scores[kKeysInFlight] = {};
#pragma unroll
    for (int i = 0; i < kKeysInFlight; ++i) rows[i] = a.row_of(min(first + i * teams + team, end - 1));
#pragma unroll
    for (int i = 0; i < kKeysInFlight; ++i) {
      keys[i].load(a.k, rows[i], key_column);
      values[i].load(a.v, rows[i], value_column);
    }
#pragma unroll
    for (int i = 0; i < kKeysInFlight; ++i) {
      const Pack<kNarrowUnit> key = keys[i].widened();
#pragma unroll
      for (int c = 0; c < kNarrowUnit; ++c) scores[i] += query[c] * key[c];
    }
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      if (distance >= static_cast<int>(blockDim.x)) continue;
#pragma unroll
      for (float& score : scores) score += __shfl_xor_sync(kAllLanes, score, distance);
    }
    const float before = largest;
#pragma unroll
    for (int i = 0; i < kKeysInFlight; ++i) {
      if (first + i * teams + team >= end) scores[i] = -INFINITY;
      largest = fmaxf(largest, scores[i]);
    }
    const float shrink = __expf(before - largest);
    sum *= shrink;
    totals = totals * shrink;
#pragma unroll
    for (int i = 0; i < kKeysInFlight; ++i) {
      const float weight = __expf(scores[i] - largest);
      sum += weight;
      totals = totals + values[i].widened() * weight;
    }
  }

  const int width = a.v.width, stride = kPartHeader + width;
  float* of_teams = dynamic_shared<float>();
  if (column == 0) {
    of_teams[team * stride] = largest;
    of_teams[team * stride + 1] = sum;
  }
  if (column < width) {
#pragma unroll
    for (int c = 0; c < kNarrowUnit; ++c) of_teams[team * stride + kPartHeader + column + c] = totals[c];
  }
  __syncthreads();
  const int own = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  if (own >= width) return;
  const SoftmaxPart all = merge_parts(of_teams, teams, width, own);
  if (gridDim.z == 1) return a.set_result(own, all.total, all.sum);
  float* part = of_blocks + (a.head_index() * gridDim.z + blockIdx.z) * stride;
  part[kPartHeader + own] = all.total;
  if (own == 0) {
    part[0] = all.largest;
    part[1] = all.sum;
  }
}

// A thread for each column.
__global__ void merge_shares_of_keys(OneQuery a, int shares, const float* __restrict__ of_blocks) {
  const int width = a.v.width, column = static_cast<int>(threadIdx.x);
  const SoftmaxPart all =
      merge_parts(of_blocks + a.head_index() * shares * (kPartHeader + width), shares, width, column);
  a.set_result(column, all.total, all.sum);
}

bool suits_teams(const AttentionOverRows& a) {
  const auto in_units = [&](const InColumns& x) {
    const int64_t width = x.count / a.heads;
    return pack_width(width, x.matrix) == kNarrowUnit && x.first % kNarrowUnit == 0 && width <= kWarp * kNarrowUnit;
  };
  return in_units(a.q) && in_units(a.k) && in_units(a.v) && a.k.matrix.dtype == a.v.matrix.dtype;
}

}  // namespace

void run(CudaStream& stream, const AttentionOverRows& a) {
  if (a.y.size() == 0) return;
  const OneQuery job{
      {a.q, a.heads}, {a.k, a.heads}, {a.v, a.heads}, a.scale(), key_spans(a.spans), a.listed_rows(), a.y};
  const dim3 heads(a.y.rows, a.heads);
  if (!stream.has_fast_kernels() || !suits_teams(a)) {
    return launch(stream, attend_over_rows, {heads, kWarp, (kWarp + job.v.width) * sizeof(float)}, job);
  }

  // Four blocks for each multiprocessor of a large GPU keep its memory busy. A short share is not worth the merging.
  constexpr int64_t kBlocksWanted = 512, kShortestShare = 256;
  constexpr unsigned kTeamsWanted = 16;
  const int64_t shares =
      std::clamp<int64_t>(ceil_div(a.most_keys, kShortestShare), 1, ceil_div(kBlocksWanted, a.y.rows * a.heads));
  const unsigned lanes = std::bit_ceil(static_cast<unsigned>(std::max(job.k.width, job.v.width) / kNarrowUnit));
  const unsigned teams = std::clamp<unsigned>(kTeamsWanted * lanes, kWarp, kBlock) / lanes;
  const int64_t part_size = kPartHeader + job.v.width;
  const Buffer of_blocks = stream.allocate_array<float>(shares > 1 ? a.y.rows * a.heads * shares * part_size : 0);
  const DType type = a.k.matrix.dtype;
  launch(stream,
         type == DType::bf16  ? attend_in_teams<DType::bf16>
         : type == DType::f16 ? attend_in_teams<DType::f16>
                              : attend_in_teams<DType::f32>,
         {dim3(heads.x, heads.y, shares), dim3(lanes, teams), teams * part_size * sizeof(float)}, job,
         of_blocks.as<float>());
  if (shares > 1) launch(stream, merge_shares_of_keys, {heads, dim3(job.v.width)}, job, shares, of_blocks.as<float>());
}

}  // namespace ds::kernels
