// A warp's matrices of 16 rows, spread over its lanes' registers as ptx.h describes, and their products with rows in
// shared memory. Every lane must call these functions.
#pragma once

#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/ptx.h"
#include "kernels/base/cuda/reduce.cuh"

namespace ds::kernels::cuda::tensor_cores {

constexpr int kWarpRows = 16;

// From one row in shared memory to the next. The padding puts the eight rows of an ldmatrix in different banks.
template <int kWidth>
constexpr int kPitch = kWidth + kNarrowUnit;

// In f32. A lane has two rows, one for each value of r / 2, and shares them with the rest of its quad.
template <int kColumns>
struct Sums {
  float at[kColumns / 8][4];
};

// In 16 bits, as a left operand.
template <int kDepth>
struct Factor {
  uint32_t at[kDepth / 16][4];
};

// Of Sums::at[n][r].
__device__ inline int row_of(int r) { return lane() / 4 + r / 2 * 8; }
__device__ inline int column_of(int n, int r) { return 8 * n + lane() % 4 * 2 + r % 2; }

// Calls visit(n, r) for each of a lane's sums.
template <int kColumns, class Visit>
__device__ void for_each_sum(const Visit& visit) {
#pragma unroll
  for (int n = 0; n < kColumns / 8; ++n) {
#pragma unroll
    for (int r = 0; r < 4; ++r) visit(n, r);
  }
}

__device__ inline float quad_max(float value) {
  value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, 1));
  return fmaxf(value, __shfl_xor_sync(kAllLanes, value, 2));
}
__device__ inline float quad_sum(float value) {
  value += __shfl_xor_sync(kAllLanes, value, 1);
  return value + __shfl_xor_sync(kAllLanes, value, 2);
}

// With a factor for each of the lane's rows.
template <int kColumns>
__device__ void scale_rows(Sums<kColumns>& sums, float upper, float lower) {
  for_each_sum<kColumns>([&](int n, int r) { sums.at[n][r] *= r < 2 ? upper : lower; });
}

// Two neighbouring tiles of sums lie in the lanes just as one left operand does.
template <DType kType, int kColumns>
__device__ Factor<kColumns> rounded(const Sums<kColumns>& sums) {
  Factor<kColumns> factor;
  for_each_sum<kColumns / 2>([&](int d, int r) {
    const float(&tile)[4] = sums.at[2 * d + r / 2];
    factor.at[d][r] = round_pair<kType>(tile[r % 2 * 2], tile[r % 2 * 2 + 1]);
  });
  return factor;
}

template <int kWidth>
__device__ void load_factor(Factor<kWidth>& to, const uint16_t* rows) {
  load_matrices<false>(to.at, rows + lane() % 16 * kPitch<kWidth> + lane() / 16 * 8, 16);
}

// sums[i, j] += a[i] . rows[j]
template <DType kType, int kColumns, int kWidth>
__device__ void add_dots(Sums<kColumns>& sums, const Factor<kWidth>& a, const uint16_t* rows) {
  const uint16_t* own = rows + (lane() % 8 + lane() / 16 * 8) * kPitch<kWidth> + lane() / 8 % 2 * 8;
#pragma unroll
  for (int d = 0; d < kWidth / 16; ++d) {
    uint32_t b[kColumns / 16][4];
    load_matrices<false>(b, own + 16 * d, 16 * kPitch<kWidth>);
    multiply_add<kType>(sums.at, a.at[d], b);
  }
}

// sums[i] += sum over j of weights[i, j] rows[j]
template <DType kType, int kWidth, int kDepth>
__device__ void add_rows(Sums<kWidth>& sums, const Factor<kDepth>& weights, const uint16_t* rows) {
  constexpr int kAtOnce = 64;  // columns
  const uint16_t* own = rows + lane() % 16 * kPitch<kWidth> + lane() / 16 * 8;
#pragma unroll
  for (int d = 0; d < kDepth / 16; ++d) {
#pragma unroll
    for (int first = 0; first < kWidth; first += kAtOnce) {
      uint32_t b[kAtOnce / 16][4];
      load_matrices<true>(b, own + 16 * d * kPitch<kWidth> + first, 16);
      multiply_add<kType>(sums.at + first / 8, weights.at[d], b);
    }
  }
}

// scores[i, 16 `part` + j] += band[i, 16 + j - i], where the band is `earlier` and then `later`. A row stays within its
// quad, so each value takes one shuffle.
template <int kColumns>
__device__ void add_sheared(Sums<kColumns>& scores, int part, const Sums<16>& earlier, const Sums<16>& later) {
  const int shift = 8 - lane() / 4;  // of the lane's lower row; the upper one's is a whole tile more
  const auto tile = [&](int n, int row, bool odd) {
    const float(&pairs)[4] = n < 2 ? earlier.at[n % 2] : later.at[n % 2];
    const float first = pairs[2 * row], second = pairs[2 * row + 1];
    return odd ? second : first;
  };
  for_each_sum<16>([&](int n, int r) {
    const int row = r / 2, from = n + 1 - row, wanted = column_of(0, r) + shift;
    const bool odd = wanted % 2 != 0, wraps = column_of(0, odd ? 1 : 0) < shift;
    const float same = tile(from, row, odd), next = tile(from + 1, row, odd);
    scores.at[2 * part + n][r] += __shfl_sync(kAllLanes, wraps ? next : same, wanted % 8 / 2, 4);
  });
}

}  // namespace ds::kernels::cuda::tensor_cores
