// Relative attention's products. A tile of n queries and its keys span a band of up to 127 distances, in which query i
// meets key j at place j - i + n - 1. The band goes through the plain products as two tiles, and is sheared to and from
// the tile of scores in shared memory. Every thread must call these functions.
#pragma once

#include "kernels/attention/cuda_tile.cuh"

namespace ds::kernels::cuda {

constexpr int kBandTiles = 2;

// The rows of r for one head's band.
struct BandRows {
  const Heads<const void>& r;
  int head, first, rows;

  __device__ bool reaches(int half) const { return half * kTile < rows; }
  __device__ TileRows<const void> operator[](int half) const {
    return tile_rows(r, head, first + half * kTile, rows - half * kTile);
  }
};

// scores[i, j] += p[i] . r[j - i + p.rows - 1], or the same for the transpose of `scores`.
template <bool kRowsAreKeys>
__device__ void add_band_scores(TileRows<const void> p, BandRows r, TileBuffers& shared, Patch& scores) {
  Patch band[kBandTiles] = {};
  add_scores(p, r[0], shared, band[0]);
  if (r.reaches(1)) add_scores(p, r[1], shared, band[1]);
  stage_patch(band[0], shared.left);
  stage_patch(band[1], shared.right);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      const int query = kRowsAreKeys ? score_column(j) : patch_row(i);
      const int place = (kRowsAreKeys ? patch_row(i) : score_column(j)) - query + p.rows - 1;
      if (query < p.rows) scores[i][j] += (place < kTile ? shared.left : shared.right)[query][place % kTile];
    }
  }
  __syncthreads();
}

// band[i, j - i + queries - 1] = tile[i, j] with zeros elsewhere, or the transpose of that band.
template <bool kRowsAreDistances>
__device__ void spread_over_band(const Patch& tile, int queries, TileBuffers& shared, Patch (&band)[kBandTiles]) {
  stage_patch(tile, shared.left);
  __syncthreads();
#pragma unroll
  for (int half = 0; half < kBandTiles; ++half) {
#pragma unroll
    for (int i = 0; i < kPatch; ++i) {
#pragma unroll
      for (int j = 0; j < kPatch; ++j) {
        const int query = kRowsAreDistances ? score_column(j) : patch_row(i);
        const int key = half * kTile + (kRowsAreDistances ? patch_row(i) : score_column(j)) + query - (queries - 1);
        band[half][i][j] = 0 <= key && key < kTile ? shared.left[query][key] : 0.0F;
      }
    }
  }
  __syncthreads();
}

// outputs[i] += sum over j of weights[i, j] r[j - i + rows - 1], for the first `rows` rows.
__device__ inline void add_band_weighted(const Patch& weights, int rows, BandRows r, TileBuffers& shared,
                                         Patch& outputs) {
  Patch band[kBandTiles];
  spread_over_band<false>(weights, rows, shared, band);
  add_weighted(band[0], rows, r[0], shared, outputs);
  if (r.reaches(1)) add_weighted(band[1], rows, r[1], shared, outputs);
}

}  // namespace ds::kernels::cuda
