#include "kernels/base/cpu/left_words.h"

#include <algorithm>
#include <cstring>

#include "kernels/base/cpu/convert.h"

namespace ds::kernels::cpu {

bool is_words(const Factor& a, Precision precision) {
  constexpr int64_t kCrowdedStride = 256;  // at its multiples, the rows of two tiles overfill a set of the cache
  const ProductKernel& kernel = product_kernel(precision);
  return precision == Precision::bf16 && a.view.dtype == DType::bf16 && a.view.cols % (2 * kernel.granule) == 0 &&
         a.view.rows % kernel.granule == 0 && a.stride % 2 == 0 &&
         !(kernel.is_amx() && a.stride % kCrowdedStride == 0) &&
         reinterpret_cast<uintptr_t>(a.view.data) % sizeof(float) == 0;
}

void narrow_rows(const Factor& from, Precision precision, LeftWords to) {
  const ProductKernel& kernel = product_kernel(precision);
  const int64_t depth = from.view.cols, words = kernel.words(depth);
  for (int64_t r = 0; r < from.view.rows; ++r) {
    float* row = to.data + r * to.stride;
    if (from.view.dtype == DType::f32) {
      to.scales[r] = kernel.narrow_row(reinterpret_cast<const float*>(from.at(r, 0)), depth, row);
    } else if (precision == Precision::bf16) {
      std::fill(row + depth / 2, row + words, 0.0F);
      std::memcpy(row, from.at(r, 0), 2 * depth);
    } else {
      float wide[kNarrowDepth];
      widen(from.at(r, 0), from.view.dtype, 1, depth, wide);
      to.scales[r] = kernel.narrow_row(wide, depth, row);
    }
  }
}

void narrow_columns(const Factor& from, LeftWords to) {
  constexpr int64_t kPairStride = spread_stride(kNarrowDepth);
  const MicroKernel& kernel = micro_kernel();
  const int64_t depth = from.view.rows, cols = from.view.cols;
  // Whole cache lines of the result, which are whole squares for the transposition.
  for (int64_t first = 0; 2 * first < depth; first += kLineFloats) {
    alignas(64) float pairs[kLineFloats * kPairStride];
    for (int64_t word = 0; word < kLineFloats; ++word)
      pack_pair_of_rows(from, 2 * (first + word), depth, {0, cols}, pairs + word * kPairStride, kernel.cols);
    kernel.transpose({pairs, kLineFloats, cols, kPairStride}, {to.data + first, cols, kLineFloats, to.stride});
  }
}

}  // namespace ds::kernels::cpu
