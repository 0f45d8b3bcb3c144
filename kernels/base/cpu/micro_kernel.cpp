#include "kernels/base/cpu/micro_kernel.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/micro_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums fill three quarters of the registers. The portable target has no registers to fit, and takes the shape
// of AVX-512 so that every machine can test that shape.
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
constexpr bool kLargeTile = true;
#define DS_UNROLL
#else
constexpr bool kLargeTile = kLanes >= 16;
#define DS_UNROLL _Pragma("GCC unroll 16")
#endif
constexpr int kRows = kLargeTile ? 12 : 6, kCols = kLargeTile ? 32 : 16;
constexpr int kPanelVectors = kCols / kLanes;

// Computes Rows x (Panels * kCols) elements, from column `col` on.
template <int Rows, int Panels>
HWY_INLINE void multiply_tile(const Strip& s, int64_t col, const float* addend, float* c, int64_t c_stride) {
  constexpr int kVectors = Panels * kPanelVectors;
  Vec sums[Rows][kVectors];
  DS_UNROLL for (int r = 0; r < Rows; ++r) {
    DS_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(kFloats);
    for (int line = 0; line < Panels * kCols; line += kLineFloats) __builtin_prefetch(c + r * c_stride + line, 1);
  }

  // Three rows share a pointer, as x86 can add one or two strides to it for free.
  constexpr int kGroups = (Rows + 2) / 3;
  const int64_t a_stride = s.a_stride, a_step = s.a_step, panel_stride = s.panel_stride;
  const float* a[kGroups];
  DS_UNROLL for (int g = 0; g < kGroups; ++g) a[g] = s.a + 3 * g * a_stride;
  const float* b = s.b + col / kCols * panel_stride;
#pragma GCC unroll 2
  for (const float* const end = b + s.depth * kCols; b != end; b += kCols) {
    // The operands of the inner loop stay in registers, so it is the shorter one.
    if constexpr (Panels == 1) {
      DS_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vec left = splat(a[r / 3][r % 3 * a_stride]);
        DS_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = hn::MulAdd(left, hn::LoadU(kFloats, b + v * kLanes), sums[r][v]);
        }
      }
    } else {
      DS_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vec right = hn::LoadU(kFloats, b + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes);
        DS_UNROLL for (int r = 0; r < Rows; ++r) {
          sums[r][v] = hn::MulAdd(splat(a[r / 3][r % 3 * a_stride]), right, sums[r][v]);
        }
      }
    }
    DS_UNROLL for (int g = 0; g < kGroups; ++g) a[g] += a_step;
  }

  if (addend != nullptr) {
    DS_UNROLL for (int r = 0; r < Rows; ++r) {
      const float* row = addend + r * s.addend_stride + col;
      DS_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] += hn::LoadU(kFloats, row + v * kLanes);
    }
  }
  DS_UNROLL for (int r = 0; r < Rows; ++r) {
    DS_UNROLL for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[r][v], kFloats, c + r * c_stride + v * kLanes);
  }
}

template <int Rows>
HWY_NOINLINE void multiply_rows(const Strip& s) {
  int64_t col = 0;
  // Few rows take several panels at once, or each multiply-add would wait for the one before.
  constexpr int kPanels = Rows == 1 ? 4 : Rows <= 3 ? 2 : 1;
  if constexpr (kPanels > 1) {
    for (; col + kPanels * kCols <= s.cols; col += kPanels * kCols) {
      multiply_tile<Rows, kPanels>(s, col, s.addend, s.c + col, s.c_stride);
    }
  }
  for (; col < s.cols; col += kCols) {
    float edge[Rows * kCols];
    const bool whole = col + kCols <= s.cols;
    multiply_tile<Rows, 1>(s, col, whole ? s.addend : nullptr, whole ? s.c + col : edge, whole ? s.c_stride : kCols);
    if (whole) continue;
    for (int r = 0; r < Rows; ++r) {
      for (int64_t n = col; n < s.cols; ++n) {
        const float sum = edge[r * kCols + n - col];
        s.c[r * s.c_stride + n] = s.addend == nullptr ? sum : sum + s.addend[r * s.addend_stride + n];
      }
    }
  }
}

template <int Rows>
void multiply_up_to(const Strip& strip) {
  if constexpr (Rows > 1) {
    if (strip.rows < Rows) return multiply_up_to<Rows - 1>(strip);
  }
  multiply_rows<Rows>(strip);
}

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
    for (int64_t n = 0; n < width; ++n) {
      for (int64_t k = 0; k < from.cols; ++k) panel[k * kCols + n] = from.row(first + n)[k];
    }
  }
}

#undef DS_UNROLL

const MicroKernel* target_kernel() {
  static constexpr MicroKernel kKernel = {.rows = kRows,
                                          .cols = kCols,
                                          .multiply = multiply_up_to<kRows>,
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
