// Attention over listed rows, with one warp to a query's head. Bound by memory latency. The lanes take a key each to
// score 32 keys, and then a column each to add their values.
#include "kernels/attention/attention.h"
#include "kernels/base/cuda/reduce.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void attend_over_rows(AttentionOperands a, float scale, const int32_t* __restrict__ offsets,
                                 const int32_t* __restrict__ rows, Heads<float> y) {
  __shared__ float weights[kWarp];
  const auto head = static_cast<int32_t>(blockIdx.y);
  const int begin = offsets[blockIdx.x], end = offsets[blockIdx.x + 1];
  const float* q = a.q.at(blockIdx.x, head);
  float* out = y.at(blockIdx.x, head);
  for (const int c : lane_stride(y.width)) out[c] = 0;
  float largest = -INFINITY, sum = 0;
  for (int first = begin; first < end; first += kWarp) {
    const int count = min(end - first, kWarp);
    float score = -INFINITY;
    if (lane() < count) {
      const float* k = a.k.at(rows[first + lane()], head);
      float dot = 0;
#pragma unroll 16
      for (int c = 0; c < a.k.width; ++c) dot += __ldg(q + c) * __ldg(k + c);
      score = dot * scale;
    }
    const float now = fmaxf(largest, warp_max(score)), shrink = __expf(largest - now), weight = __expf(score - now);
    largest = now;
    sum = sum * shrink + warp_sum(weight);
    weights[lane()] = weight;
    __syncwarp();
    for (const int c : lane_stride(y.width)) {
      float total = out[c] * shrink;
#pragma unroll 16
      for (int j = 0; j < count; ++j) total += weights[j] * __ldg(a.v.at(rows[first + j], head) + c);
      out[c] = first + count == end ? total / sum : total;
    }
    __syncwarp();
  }
}

}  // namespace

void run(CudaStream& stream, const AttentionOverRows& a) {
  const Table offsets = stream.table(a.lists.offsets()), rows = stream.table(a.rows);
  launch(stream, attend_over_rows, {.blocks = dim3(a.lists.count(), a.operands.heads), .threads = kWarp}, a.operands,
         a.operands.scale(), offsets.as<int32_t>(), rows.as<int32_t>(), a.y);
}

}  // namespace ds::kernels
