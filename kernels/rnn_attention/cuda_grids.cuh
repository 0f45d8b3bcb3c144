// The two ways in which the attention kernels divide a step. In both, blockIdx.x is the query.
#pragma once

#include "kernels/base/cuda/reduce.cuh"
#include "kernels/rnn_attention/rnn_attention.h"

namespace ds::kernels::cuda {

constexpr int kQueryWarps = 4;
constexpr int kQueryThreads = kQueryWarps * kWarp;

__device__ inline int own_warp() { return static_cast<int>(threadIdx.x / kWarp); }

// A warp takes one frame, own_frame(), which may lie past its query's last.
inline Grid warp_per_frame(const QueryTable& table) {
  return {dim3(table.count, ceil_div(table.longest, kQueryWarps)), kQueryThreads};
}

__device__ inline int own_frame() { return static_cast<int>(blockIdx.y) * kQueryWarps + own_warp(); }

// A lane takes one column, own_column(), which may lie past the last. The warps of a block share out the frames.
inline Grid lane_per_column(const QueryTable& table, int64_t width) {
  return {dim3(table.count, ceil_div(width, kWarp)), kQueryThreads};
}

__device__ inline int own_column() { return static_cast<int>(blockIdx.y) * kWarp + lane(); }
__device__ inline Strided<int> share_of_frames(int frames) { return {own_warp(), frames, kQueryWarps}; }

// Every thread of the block must call this, and gets the sum over the warps of its own lane's values.
__device__ inline float sum_over_warps(float value) {
  __shared__ float values[kQueryThreads];
  values[threadIdx.x] = value;
  __syncthreads();
  float sum = 0;
  for (int warp = 0; warp < kQueryWarps; ++warp) sum += values[warp * kWarp + lane()];
  __syncthreads();
  return sum;
}

}  // namespace ds::kernels::cuda
