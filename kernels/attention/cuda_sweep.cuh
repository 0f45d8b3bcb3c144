// How a block of four warps moves rows between global memory, shared memory and registers. It owns a tile, 16 rows to a
// warp, and sweeps other rows past them. Every thread must call these functions.
#pragma once

#include <type_traits>

#include "kernels/attention/cuda_fragments.cuh"
#include "kernels/attention/cuda_problem.h"

namespace ds::kernels::cuda::tensor_cores {

constexpr int kThreads = kTile / kWarpRows * kWarp;

// What a kernel is compiled for. Dropout is not among it: its hashes lie behind one branch in each step.
template <DType kNarrowType, int kHeadWidth>
struct HeadKind {
  static constexpr DType kType = kNarrowType;
  static constexpr int kWidth = kHeadWidth;
  static constexpr int kRow = kPitch<kWidth>;
};

// Calls visit(HeadKind<...>()) for those heads.
template <class Visit>
void visit_kind(const Heads<const void>& x, const Visit& visit) {
  if (x.dtype == DType::bf16)
    return x.width == 64 ? visit(HeadKind<DType::bf16, 64>()) : visit(HeadKind<DType::bf16, 128>());
  x.width == 64 ? visit(HeadKind<DType::f16, 64>()) : visit(HeadKind<DType::f16, 128>());
}

// Any two blocks fit the 100 KiB of an sm_86 or sm_89, and no kernel has to ask for its memory.
template <int kSharedValues>
Grid grid_of_tiles(size_t tiles, int32_t heads) {
  static_assert(kSharedValues * sizeof(uint16_t) <= 48 * 1024);
  return {.blocks = dim3(tiles, heads), .threads = kThreads, .shared_bytes = kSharedValues * sizeof(uint16_t)};
}

__device__ inline int own_head() { return static_cast<int>(blockIdx.y); }
// The first of this warp's rows in the tile.
__device__ inline int warp_row() { return static_cast<int>(threadIdx.x) / kWarp * kWarpRows; }

// The rows from `begin` to `end` of the block's head. Others read as zeros, since 0 times what lies there may be NaN.
template <class T>
struct HeadRows {
  T* row_zero;
  int stride, begin, end;

  __device__ bool has(int row) const { return begin <= row && row < end; }
  __device__ T* at(int row) const { return row_zero + int64_t{row} * stride; }
};
using RowsIn = HeadRows<const uint16_t>;

template <class Void, class T = std::conditional_t<std::is_const_v<Void>, const uint16_t, uint16_t>>
__device__ HeadRows<T> head_rows(const Heads<Void>& x, int row_zero, int end, int begin = 0) {
  return {static_cast<T*>(x.data) + x.index(row_zero, own_head()), static_cast<int>(x.stride), begin, end};
}

// Calls visit(row, column) for this thread's units of 16 bytes, when kTeam threads share out kRows rows.
template <int kRows, int kWidth, int kTeam, class Visit>
__device__ void for_each_unit(const Visit& visit) {
  constexpr int kAcross = kWidth / kNarrowUnit, kDown = kTeam / kAcross;
  const auto member = static_cast<int>(threadIdx.x % kTeam);
#pragma unroll
  for (int row = 0; row < kRows; row += kDown) visit(row + member / kAcross, member % kAcross * kNarrowUnit);
}

template <int kRows, int kWidth, int kTeam = kThreads>
__device__ void start_fetch(uint16_t* to, const RowsIn& from, int first) {
  for_each_unit<kRows, kWidth, kTeam>([&](int row, int column) {
    const bool present = from.has(first + row);
    copy_async(to + row * kPitch<kWidth> + column, from.at(present ? first + row : 0) + column, present);
  });
}

// Each warp loads its rows of N operands, from row `first` on, through N tiles of shared memory.
template <int kWidth, int N>
__device__ void load_own(Factor<kWidth> (&to)[N], const RowsIn (&from)[N], int first) {
  uint16_t* own = dynamic_shared<uint16_t>() + warp_row() * kPitch<kWidth>;
#pragma unroll
  for (int i = 0; i < N; ++i) start_fetch<kWarpRows, kWidth, kWarp>(own + i * kTile * kPitch<kWidth>, from[i], first);
  commit_copies();
  wait_for_copies();
  __syncwarp();
#pragma unroll
  for (int i = 0; i < N; ++i) load_factor(to[i], own + i * kTile * kPitch<kWidth>);
  __syncthreads();
}

// Each warp rounds its rows and stores them from row `first` on. A tile of shared memory makes the stores whole.
template <DType kType, int kWidth>
__device__ void store_own(const Sums<kWidth>& sums, const HeadRows<uint16_t>& to, int first) {
  uint16_t* own = dynamic_shared<uint16_t>() + warp_row() * kPitch<kWidth>;
  for_each_sum<kWidth>([&](int n, int r) {
    if (r % 2 != 0) return;
    *reinterpret_cast<uint32_t*>(own + row_of(r) * kPitch<kWidth> + column_of(n, r)) =
        round_pair<kType>(sums.at[n][r], sums.at[n][r + 1]);
  });
  __syncwarp();
  for_each_unit<kWarpRows, kWidth, kWarp>([&](int row, int column) {
    if (!to.has(first + row)) return;
    *reinterpret_cast<uint4*>(to.at(first + row) + column) =
        *reinterpret_cast<const uint4*>(own + row * kPitch<kWidth> + column);
  });
  __syncwarp();
}

// Calls work(first, buffer) for each step from `begin` to `end`, while what fetch(first, buffer) started for the next
// step arrives in the other of two buffers, each of kBuffer values. All shared memory is free afterwards.
template <int kStep, int kBuffer, class Fetch, class Work>
__device__ void sweep(int begin, int end, const Fetch& fetch, const Work& work) {
  if (begin >= end) return;
  uint16_t* buffers = dynamic_shared<uint16_t>();
  fetch(begin, buffers);
#pragma unroll 1
  for (int first = begin, turn = 0; first < end; first += kStep, turn ^= 1) {
    commit_copies();
    wait_for_copies();
    __syncthreads();
    if (first + kStep < end) fetch(first + kStep, buffers + (turn ^ 1) * kBuffer);
    work(first, buffers + turn * kBuffer);
  }
  __syncthreads();
}

}  // namespace ds::kernels::cuda::tensor_cores
