// Top-k with a block to a row. Each thread offers the best key of its columns. In each of k rounds the block takes the
// best offer, and only the thread that made it reads its columns again. So a row is read little more than once.
#include <cmath>

#include "kernels/base/cuda/reduce.cuh"
#include "kernels/top_k/top_k.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// The best of this thread's keys that come after `taken`. Column -1 stands for none, and wins a tie at minus infinity.
__device__ RankedKey next_offer(const float* keys, int width, RankedKey taken) {
  RankedKey best{-INFINITY, -1};
  for (const int column : block_stride(width)) {
    const RankedKey key{keys[column], column};
    if (taken.precedes(key) && key.precedes(best)) best = key;
  }
  return best;
}

// Every thread of the block must call this, and every thread gets the result.
__device__ RankedKey best_offer(RankedKey best) {
  __shared__ RankedKey of_warp[kBlock / kWarp];
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    const RankedKey other{__shfl_xor_sync(kAllLanes, best.key, distance),
                          __shfl_xor_sync(kAllLanes, best.column, distance)};
    if (other.precedes(best)) best = other;
  }
  if (lane() == 0) of_warp[threadIdx.x / kWarp] = best;
  __syncthreads();
  for (unsigned warp = 0; warp < blockDim.x / kWarp; ++warp) {
    if (of_warp[warp].precedes(best)) best = of_warp[warp];
  }
  __syncthreads();  // before the next round writes
  return best;
}

__global__ void take_top_k(int width, int k, const float* __restrict__ keys, const float* __restrict__ values,
                           int32_t* columns, float* chosen) {
  const int64_t row = blockIdx.x;
  RankedKey offer = next_offer(keys + row * width, width, {INFINITY, -1});
  for (int place = 0; place < k; ++place) {
    const RankedKey best = best_offer(offer);
    if (threadIdx.x == 0) {
      columns[row * k + place] = best.column;
      chosen[row * k + place] = best.column < 0 ? -INFINITY : values[row * width + best.column];
    }
    if (best.column >= 0 && best.column == offer.column && place + 1 < k)
      offer = next_offer(keys + row * width, width, best);
  }
}

}  // namespace

void run(CudaStream& stream, const TopK& a) {
  launch(stream, take_top_k, block_per_row(a.keys.rows, a.keys.cols), a.keys.cols, a.chosen.cols, a.keys.as<float>(),
         a.values.as<float>(), a.columns.as<int32_t>(), a.chosen.as<float>());
}

}  // namespace ds::kernels
