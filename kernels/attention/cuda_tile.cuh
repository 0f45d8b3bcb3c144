// The two products of attention, on tiles of 64 x 64. A block's 256 threads form a square, and each keeps 4 x 4 results
// in registers. Operands pass through shared memory, and are read from there four floats at a time.
#pragma once

#include "kernels/attention/cuda_problem.h"
#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/reduce.cuh"

namespace ds::kernels::cuda {

constexpr int kPatch = 4;                // a thread's rows, and its columns
constexpr int kAcross = kTile / kPatch;  // the threads that share rows: half a warp
constexpr int kTileStride = kTile + 4;   // so that eight rows' quads lie in different banks
static_assert(kAcross * kAcross == kBlock);

using Patch = float[kPatch][kPatch];

struct alignas(16) TileBuffers {
  float left[kTile][kTileStride], right[kTile][kTileStride];
};

__device__ inline int bytes_in(DType type) { return type == DType::f32 ? 4 : 2; }

// The values from that row and head on.
template <class Void>
__device__ AnyFloats<Void> values_from(Heads<Void> x, int64_t row, int head) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
  return {static_cast<Byte*>(x.data) + x.index(row, head) * bytes_in(x.dtype), x.dtype};
}

// Up to kTile rows of one head.
template <class Void>
struct TileRows {
  AnyFloats<Void> values;
  int64_t stride;
  int rows, width;
};

template <class Void>
__device__ TileRows<Void> tile_rows(Heads<Void> x, int head, int first_row, int rows_left) {
  return {values_from(x, first_row, head), x.stride, min(rows_left, kTile), x.width};
}

// Where a thread's patch lies. Scores are interleaved and outputs adjacent, which keeps both free of bank conflicts.
__device__ inline int patch_row(int i) { return static_cast<int>(threadIdx.x) / kAcross * kPatch + i; }
__device__ inline int score_column(int j) { return static_cast<int>(threadIdx.x) % kAcross + j * kAcross; }
__device__ inline int output_column(int j) { return static_cast<int>(threadIdx.x) % kAcross * kPatch + j; }

// Over the threads that share a row. Every thread must call these.
__device__ inline float row_max(float value) {
  for (int d = kAcross / 2; d > 0; d /= 2) value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, d));
  return value;
}
__device__ inline float row_sum(float value) {
  for (int d = kAcross / 2; d > 0; d /= 2) value += __shfl_xor_sync(kAllLanes, value, d);
  return value;
}

__device__ inline float4 quad_at(const float& first) { return reinterpret_cast<const float4&>(first); }

// Copies kTile columns, with zeros beyond the edges.
__device__ inline void stage(TileRows<const void> from, int first_column, float (&to)[kTile][kTileStride]) {
  const int column = static_cast<int>(threadIdx.x) % kTile;
  const bool inside = first_column + column < from.width;
  constexpr int kRowsAtOnce = kBlock / kTile;
  int row = static_cast<int>(threadIdx.x) / kTile;
  const int size = bytes_in(from.values.dtype);
  const char* source = static_cast<const char*>(from.values.data) + (row * from.stride + first_column + column) * size;
  const auto copy = [&](const auto& load) {
  // Unrolled whole, the loop would keep an address for each row in registers, and they would spill.
#pragma unroll 4
    for (int i = 0; i < kTile / kRowsAtOnce; ++i, row += kRowsAtOnce, source += kRowsAtOnce * size * from.stride) {
      to[row][column] = inside && row < from.rows ? load() : 0.0F;
    }
  };
  // A branch within the loop would keep its loads from overlapping.
  if (from.values.dtype == DType::f32) return copy([&] { return __ldg(reinterpret_cast<const float*>(source)); });
  copy([&] {
    const uint32_t bits = __ldg(reinterpret_cast<const uint16_t*>(source));
    return (from.values.dtype == DType::bf16 ? widen_pair<DType::bf16>(bits) : widen_pair<DType::f16>(bits)).x;
  });
}

__device__ inline void stage_patch(const Patch& scores, float (&to)[kTile][kTileStride]) {
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) to[patch_row(i)][score_column(j)] = scores[i][j];
  }
}

// scores += a b'. Every thread must call this.
__device__ inline void add_scores(TileRows<const void> a, TileRows<const void> b, TileBuffers& shared, Patch& scores) {
  for (int first = 0; first < a.width; first += kTile) {
    stage(a, first, shared.left);
    stage(b, first, shared.right);
    __syncthreads();
    const int depth = patch_row(0) < a.rows ? min(a.width - first, kTile) : 0;
#pragma unroll 4
    for (int d = 0; d < depth; d += 4) {
      float4 right[kPatch];
#pragma unroll
      for (int j = 0; j < kPatch; ++j) right[j] = quad_at(shared.right[score_column(j)][d]);
#pragma unroll
      for (int i = 0; i < kPatch; ++i) {
        const float4 x = quad_at(shared.left[patch_row(i)][d]);
#pragma unroll
        for (int j = 0; j < kPatch; ++j) {
          scores[i][j] = scores[i][j] + x.x * right[j].x + x.y * right[j].y + x.z * right[j].z + x.w * right[j].w;
        }
      }
    }
    __syncthreads();
  }
}

// The first of the kTile columns of a head that this block computes.
__device__ inline int first_output_column() { return static_cast<int>(blockIdx.z) * kTile; }

// outputs += weights b, for the first `rows` rows. Every thread must call this.
__device__ inline void add_weighted(const Patch& weights, int rows, TileRows<const void> b, TileBuffers& shared,
                                    Patch& outputs) {
  stage_patch(weights, shared.left);
  stage(b, first_output_column(), shared.right);
  __syncthreads();
  const int depth = patch_row(0) < rows && first_output_column() + output_column(0) < b.width ? b.rows : 0;
#pragma unroll 4
  for (int d = 0; d < depth; d += 4) {
    float4 r[4];
#pragma unroll
    for (int n = 0; n < 4; ++n) r[n] = quad_at(shared.right[d + n][output_column(0)]);
#pragma unroll
    for (int i = 0; i < kPatch; ++i) {
      const float4 w = quad_at(shared.left[patch_row(i)][d]);
      float(&out)[kPatch] = outputs[i];
      out[0] = out[0] + w.x * r[0].x + w.y * r[1].x + w.z * r[2].x + w.w * r[3].x;
      out[1] = out[1] + w.x * r[0].y + w.y * r[1].y + w.z * r[2].y + w.w * r[3].y;
      out[2] = out[2] + w.x * r[0].z + w.y * r[1].z + w.z * r[2].z + w.w * r[3].z;
      out[3] = out[3] + w.x * r[0].w + w.y * r[1].w + w.z * r[2].w + w.w * r[3].w;
    }
  }
  __syncthreads();
}

__device__ inline void store_outputs(const Patch& outputs, TileRows<void> to) {
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      const int row = patch_row(i), column = first_output_column() + output_column(j);
      if (row < to.rows && column < to.width) to.values.set(row * to.stride + column, outputs[i][j]);
    }
  }
}

}  // namespace ds::kernels::cuda
