#include "kernels/base/cpu/micro_kernel.h"

#include <algorithm>
#include <cstring>

#include "common/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/micro_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

template <int Width>
void pack_panels(ConstMatrix from, float* to) {
  constexpr int64_t kRowsAtOnce = 8;  // so that both the reads and the writes run through whole cache lines
  const int64_t whole = from.cols / Width * Width;
  for (int64_t first = 0; first < from.rows; first += kRowsAtOnce) {
    const int64_t last = std::min(first + kRowsAtOnce, from.rows);
    for (int64_t col = 0; col < whole; col += Width) {
      float* panel = to + col * from.rows;
      for (int64_t k = first; k < last; ++k) std::memcpy(panel + k * Width, from.row(k) + col, Width * sizeof(float));
    }
  }
  if (whole == from.cols) return;
  float* panel = to + whole * from.rows;
  std::fill_n(panel, from.rows * Width, 0.0F);
  for (int64_t k = 0; k < from.rows; ++k) std::copy(from.row(k) + whole, from.row(k) + from.cols, panel + k * Width);
}

void pack_transposed_panels(ConstMatrix from, float* to) {
  for (int64_t first = 0; first < from.rows; first += kCols) {
    float* panel = to + first * from.cols;
    const int64_t width = std::min<int64_t>(kCols, from.rows - first);
    if (width < kCols) std::fill_n(panel, from.cols * kCols, 0.0F);
    transpose_floats(from.row(first), from.stride, width, from.cols, panel, kCols);
  }
}

const MicroKernel* target_kernel() {
  static constexpr MicroKernel kKernel = {.rows = kRows,
                                          .cols = kCols,
                                          .multiply = multiply_strip<FloatArithmetic>,
                                          .pack = pack_panels<kCols>,
                                          .pack_transposed = pack_transposed_panels,
                                          .pack_left = pack_panels<kRows>};
  return &kKernel;
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(target_kernel);
const MicroKernel& micro_kernel() { return *HWY_DYNAMIC_DISPATCH(target_kernel)(); }

}  // namespace ds::kernels::cpu
#endif
