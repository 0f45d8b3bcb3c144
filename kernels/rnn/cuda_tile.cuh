// The product of one time step: a few sequences' vectors with one gate's square block of weight_hh.
// A warp takes kUnits rows and walks along them in chunks of 32 floats. Its lanes form a grid: 4 groups of rows by the
// 8 quads of a chunk. Weights go straight to registers, since each is used once; vectors pass through shared memory.
#pragma once

#include "kernels/base/cuda/reduce.cuh"

namespace ds::kernels::cuda {

constexpr int kRowGroups = 4;
constexpr int kRowsOfLane = 4;
constexpr int kUnits = kRowGroups * kRowsOfLane;
constexpr int kQuads = kWarp / kRowGroups;  // in a chunk

// The weights in the order that lanes read them, padded with zeros: [gate, tile of kUnits, chunk, kRowsOfLane, lane].
struct TiledWeights {
  static constexpr int kQuadsOfChunk = kRowsOfLane * kWarp;

  float4* data;
  int hidden;

  __host__ __device__ int tiles() const { return static_cast<int>(ceil_div(hidden, kUnits)); }
  __host__ __device__ int chunks() const { return static_cast<int>(ceil_div(hidden, 4 * kQuads)); }
  __host__ __device__ int64_t quads(int gates) const { return int64_t{gates} * tiles() * chunks() * kQuadsOfChunk; }
  __device__ const float4* tile(int gate, int index) const {
    return data + int64_t{gate * tiles() + index} * chunks() * kQuadsOfChunk;
  }

  // Sets one quad from weight_hh, or from the transpose of each gate's block of it.
  __device__ void fill(int64_t quad, const float* weight_hh, bool transpose) const {
    const auto place = static_cast<int>(quad % kQuadsOfChunk), chunk = static_cast<int>(quad / kQuadsOfChunk);
    const int row = chunk / chunks() % tiles() * kUnits + place % kRowGroups * kRowsOfLane + place / kWarp;
    const int column = (chunk % chunks() * kQuads + place % kWarp / kRowGroups) * 4;
    const float* block = weight_hh + int64_t{chunk / chunks() / tiles()} * hidden * hidden;
    const auto at = [&](int k) {
      return transpose ? block[(column + k) * hidden + row] : block[row * hidden + column + k];
    };
    data[quad] = row < hidden && column < hidden ? float4{at(0), at(1), at(2), at(3)} : float4{};
  }
};

// Sums values[0..kCount) over the lanes of each group of rows, and leaves each lane an eighth of the totals, in lane
// order. Halving what a lane holds in each round takes under a third of the shuffles of summing one by one.
template <int kCount, int kDistance = kWarp / 2>
__device__ void sum_and_deal(float* values) {
  const bool upper = (lane() & kDistance) != 0;
#pragma unroll
  for (int i = 0; i < kCount / 2; ++i) {
    const float low = values[i], high = values[i + kCount / 2];
    values[i] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, kDistance);
  }
  if constexpr (kDistance > kRowGroups) sum_and_deal<kCount / 2, kDistance / 2>(values);
}

// One warp's shared memory.
template <int kSequences>
struct TileMemory {
  float4 staged[kSequences * kQuads];
  float products[kSequences * kUnits];
};

// products[s, u] = row u of `tile` . vector_of(s), over the chunks in `share`. Vectors are aligned to 16 bytes.
template <int kSequences, class VectorOf>
__device__ void multiply_tile(const float4* __restrict__ tile, int hidden, Strided<int> share,
                              const VectorOf& vector_of, TileMemory<kSequences>& memory) {
  constexpr int kLoads = kSequences * kQuads / kWarp, kSums = kSequences * kRowsOfLane;
  const float4* vectors[kLoads];
#pragma unroll
  for (int i = 0; i < kLoads; ++i)
    vectors[i] = reinterpret_cast<const float4*>(vector_of((i * kWarp + lane()) / kQuads));

  // The next chunk is on its way while this one is multiplied.
  float4 next_weights[kRowsOfLane], next_vectors[kLoads];
  const auto fetch = [&](int chunk) {
    if (chunk >= share.last) return;
    const int quad = chunk * kQuads + lane() % kQuads;
#pragma unroll
    for (int r = 0; r < kRowsOfLane; ++r) next_weights[r] = tile[(chunk * kRowsOfLane + r) * kWarp + lane()];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) next_vectors[i] = 4 * quad < hidden ? vectors[i][quad] : float4{};
  };

  float sums[kSums] = {};
  fetch(share.first);
  for (const int chunk : share) {
    float4 weights[kRowsOfLane];
#pragma unroll
    for (int r = 0; r < kRowsOfLane; ++r) weights[r] = next_weights[r];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) memory.staged[i * kWarp + lane()] = next_vectors[i];
    fetch(chunk + share.step);
    __syncwarp();
#pragma unroll
    for (int s = 0; s < kSequences; ++s) {
      const float4 x = memory.staged[s * kQuads + lane() / kRowGroups];
#pragma unroll
      for (int r = 0; r < kRowsOfLane; ++r) {
        float& sum = sums[s * kRowsOfLane + r];
        sum = sum + weights[r].x * x.x + weights[r].y * x.y + weights[r].z * x.z + weights[r].w * x.w;
      }
    }
    __syncwarp();
  }

  if (share.first < share.last) sum_and_deal<kSums>(sums);
#pragma unroll
  for (int i = 0; i < kSums / kQuads; ++i) {
    const int which = lane() / kRowGroups * (kSums / kQuads) + i;
    memory.products[which / kRowsOfLane * kUnits + lane() % kRowGroups * kRowsOfLane + which % kRowsOfLane] = sums[i];
  }
}

}  // namespace ds::kernels::cuda
