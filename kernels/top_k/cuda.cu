// Top-k with a block to a row. Each thread offers the best key of its columns. In each of k rounds the block takes the
// best offer, and the warp of the thread that made it reads that thread's columns again. So a row is read little more
// than once, and a round takes about one load's latency.
#include <cmath>

#include "kernels/base/cuda/wide_rows.cuh"
#include "kernels/top_k/top_k.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// It wins a tie at minus infinity.
__device__ RankedKey no_offer() { return {-INFINITY, -1}; }

// The best key of these columns that comes after `taken`.
__device__ RankedKey next_offer(const float* keys, Strided<int> columns, RankedKey taken) {
  RankedKey best = no_offer();
  read_columns(keys, columns, [&](int column, float value) {
    const RankedKey key{value, column};
    if (taken.precedes(key) && key.precedes(best)) best = key;
  });
  return best;
}

__device__ RankedKey best_of_warp(RankedKey best) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    const RankedKey other{__shfl_xor_sync(kAllLanes, best.key, distance),
                          __shfl_xor_sync(kAllLanes, best.column, distance)};
    if (other.precedes(best)) best = other;
  }
  return best;
}

__global__ void __launch_bounds__(kLargestBlock)
    take_top_k(int width, int k, const float* __restrict__ keys, const float* __restrict__ values, int32_t* columns,
               float* chosen) {
  const int64_t row = blockIdx.x;
  const int self = static_cast<int>(threadIdx.x), threads = static_cast<int>(blockDim.x);
  RankedKey offer = next_offer(keys + row * width, block_stride(width), {INFINITY, -1});
  for (int place = 0; place < k; ++place) {
    const RankedKey best = over_block(offer, no_offer(), [](RankedKey own) { return best_of_warp(own); });
    const int winner = max(best.column, 0) % threads;
    if (self == 0) {
      columns[row * k + place] = best.column;
      chosen[row * k + place] = best.column < 0 ? -INFINITY : values[row * width + best.column];
    }
    if (self / kWarp != winner / kWarp || place + 1 == k || best.column < 0) continue;
    const RankedKey next =
        best_of_warp(next_offer(keys + row * width, {winner + lane() * threads, width, kWarp * threads}, best));
    if (self == winner) offer = next;
  }
}

}  // namespace

void run(CudaStream& stream, const TopK& a) {
  launch(stream, take_top_k, block_per_wide_row<RankedKey>(a.keys.rows, a.keys.cols), a.keys.cols, a.chosen.cols,
         a.keys.as<float>(), a.values.as<float>(), a.columns.as<int32_t>(), a.chosen.as<float>());
}

}  // namespace ds::kernels
