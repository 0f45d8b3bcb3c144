// Row kernels that must know where a row lies: in which sequence, or in which bin of a frame.
#pragma once

#include "kernels/base/cuda/rows.cuh"
#include "kernels/base/layout.h"

namespace ds::kernels::cuda {

// A Layout as a kernel sees it. With no offsets, all rows are one sequence.
struct Spans {
  int32_t count;
  int64_t longest;
  const int32_t* offsets = nullptr;

  __device__ int64_t first(int32_t s) const { return offsets != nullptr ? offsets[s] : 0; }
  __device__ int64_t length(int32_t s) const { return offsets != nullptr ? offsets[s + 1] - offsets[s] : longest; }
};

// For launches that come before the stream's next wait.
inline Spans spans_of(CudaStream& stream, const Layout& layout) {
  return {layout.count(), layout.longest(),
          layout.count() > 1 ? stream.table(layout.offsets()).as<int32_t>() : nullptr};
}

// For a kernel that loops over sequence_stride(), and within that over the row_stride() of one sequence. A thread gets
// at least `fewest_rows` of the longest, to pay for what it does once.
inline Grid over_sequences(int64_t count, int64_t longest, int64_t cols, int pack, int64_t fewest_rows,
                           Summing summing = Summing::no) {
  Grid grid = over_rows(longest, cols, pack);
  if (grid.blocks.x == 0) return {.blocks = dim3(0, 0, 0)};
  const int64_t blocks_wanted = summing == Summing::yes ? 2048 : 8192;
  grid.blocks.z = std::min(count, blocks_wanted);
  grid.blocks.y = std::min(ceil_div(longest, grid.threads.y * fewest_rows),
                           ceil_div(blocks_wanted, int64_t{grid.blocks.x} * grid.blocks.z));
  return grid;
}

__device__ inline Strided<int32_t> sequence_stride(int32_t count) {
  return {static_cast<int32_t>(blockIdx.z), count, static_cast<int32_t>(gridDim.z)};
}

struct BinPlace {
  int32_t frame, bin;
};

// row_stride() for frames that are [bins, channels], of which each bin is a row. Only the constructor divides.
class BinStride {
 public:
  __device__ explicit BinStride(int32_t bins)
      : bins_(bins), at_(split(blockIdx.y * blockDim.y + threadIdx.y)), step_(split(gridDim.y * blockDim.y)) {}

  __device__ BinStride over(int32_t frames) const {
    BinStride walk = *this;
    walk.frames_ = frames;
    return walk;
  }

  __device__ BinStride begin() const { return *this; }
  __device__ int32_t end() const { return frames_; }
  __device__ BinPlace operator*() const { return at_; }
  __device__ bool operator!=(int32_t limit) const { return at_.frame < limit; }
  __device__ void operator++() {
    at_ = {at_.frame + step_.frame, at_.bin + step_.bin};
    if (at_.bin >= bins_) at_ = {at_.frame + 1, at_.bin - bins_};
  }

 private:
  __device__ BinPlace split(unsigned row) const {
    return {static_cast<int32_t>(row) / bins_, static_cast<int32_t>(row) % bins_};
  }

  int32_t bins_, frames_ = 0;
  BinPlace at_, step_;
};

// Calls use(x) where the compiler knows x's type. It can then start several loads before the first has arrived.
template <class Use>
__device__ void with_known_type(const FloatsIn& x, const Use& use) {
  if (x.dtype == DType::bf16) return use(FloatsIn(x.data, DType::bf16));
  if (x.dtype == DType::f16) return use(FloatsIn(x.data, DType::f16));
  use(FloatsIn(x.data, DType::f32));
}

}  // namespace ds::kernels::cuda
