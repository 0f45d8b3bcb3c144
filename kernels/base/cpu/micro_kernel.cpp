#include "kernels/base/cpu/micro_kernel.h"

#include <algorithm>
#include <cstring>

#include "common/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/micro_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/integers-inl.h"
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

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
// Transposes kLanes x kLanes in registers: first within each 128 bits, and then those blocks.
HWY_INLINE void transpose_square(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  const hn::Repartition<double, hn::ScalableTag<float>> pairs;
  Vec x[kLanes];
#pragma GCC unroll 4
  for (int r = 0; r < kLanes; r += 4) {
    const auto row = [&](int i) HWY_ATTR { return hn::LoadU(kFloats, from + (r + i) * from_stride); };
    const Vec a = row(0), b = row(1), c = row(2), d = row(3);
    const auto low_ab = hn::BitCast(pairs, hn::InterleaveLower(kFloats, a, b));
    const auto low_cd = hn::BitCast(pairs, hn::InterleaveLower(kFloats, c, d));
    const auto high_ab = hn::BitCast(pairs, hn::InterleaveUpper(kFloats, a, b));
    const auto high_cd = hn::BitCast(pairs, hn::InterleaveUpper(kFloats, c, d));
    x[r] = hn::BitCast(kFloats, hn::InterleaveLower(pairs, low_ab, low_cd));
    x[r + 1] = hn::BitCast(kFloats, hn::InterleaveUpper(pairs, low_ab, low_cd));
    x[r + 2] = hn::BitCast(kFloats, hn::InterleaveLower(pairs, high_ab, high_cd));
    x[r + 3] = hn::BitCast(kFloats, hn::InterleaveUpper(pairs, high_ab, high_cd));
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
#if HWY_TARGET == HWY_AVX3
    constexpr int kEven = 0x88, kOdd = 0xDD;
    const __m512 even_ab = _mm512_shuffle_f32x4(x[i].raw, x[i + 4].raw, kEven);
    const __m512 odd_ab = _mm512_shuffle_f32x4(x[i].raw, x[i + 4].raw, kOdd);
    const __m512 even_cd = _mm512_shuffle_f32x4(x[i + 8].raw, x[i + 12].raw, kEven);
    const __m512 odd_cd = _mm512_shuffle_f32x4(x[i + 8].raw, x[i + 12].raw, kOdd);
    _mm512_storeu_ps(to + i * to_stride, _mm512_shuffle_f32x4(even_ab, even_cd, kEven));
    _mm512_storeu_ps(to + (i + 4) * to_stride, _mm512_shuffle_f32x4(odd_ab, odd_cd, kEven));
    _mm512_storeu_ps(to + (i + 8) * to_stride, _mm512_shuffle_f32x4(even_ab, even_cd, kOdd));
    _mm512_storeu_ps(to + (i + 12) * to_stride, _mm512_shuffle_f32x4(odd_ab, odd_cd, kOdd));
#else
    hn::StoreU(hn::ConcatLowerLower(kFloats, x[i + 4], x[i]), kFloats, to + i * to_stride);
    hn::StoreU(hn::ConcatUpperUpper(kFloats, x[i + 4], x[i]), kFloats, to + (i + 4) * to_stride);
#endif
  }
}
#endif

void transpose_matrix(ConstMatrix from, Matrix to) {
  int64_t rows = 0, cols = 0;  // that are done
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  rows = from.rows / kLanes * kLanes;
  cols = from.cols / kLanes * kLanes;
  for (int64_t r = 0; r < rows; r += kLanes) {
    for (int64_t c = 0; c < cols; c += kLanes) transpose_square(from.row(r) + c, from.stride, to.row(c) + r, to.stride);
  }
#endif
  if (cols < from.cols)
    transpose_floats(from.data + cols, from.stride, rows, from.cols - cols, to.row(cols), to.stride);
  if (rows < from.rows)
    transpose_floats(from.row(rows), from.stride, from.rows - rows, from.cols, to.data + rows, to.stride);
}

void split_panel_halves(const float* panel, int64_t rows, float* to) {
  auto* units = reinterpret_cast<int16_t*>(to);
  for (int64_t r = 0; r < rows; ++r, panel += kCols, units += 2 * kCols) {
    for (int col = 0; col < kCols; col += kLanes) {
      const Ints words = hn::BitCast(kInts, hn::LoadU(kFloats, panel + col));
      hn::StoreU(hn::DemoteTo(kShorts, low_half(words)), kShorts, units + col);
      hn::StoreU(hn::DemoteTo(kShorts, hn::ShiftRight<16>(words)), kShorts, units + kCols + col);
    }
  }
}

template <class T, class Join>
HWY_INLINE void join_rows_of(const void* low_row, const void* high_row, int64_t count, float* to, int64_t panel_stride,
                             const Join& join) {
  static constexpr T kZeros[kCols] = {};
  const auto *low = static_cast<const T*>(low_row), *high = static_cast<const T*>(high_row);
  const auto join_panel = [&](const T* a, const T* b) HWY_ATTR {
    for (int col = 0; col < kCols; col += kLanes)
      hn::StoreU(hn::BitCast(kFloats, join(a + col, b + col)), kFloats, to + col);
  };
  int64_t first = 0;
  for (; first + kCols <= count; first += kCols, to += panel_stride)
    join_panel(low + first, high != nullptr ? high + first : kZeros);
  if (first >= count) return;
  T rest[2][kCols] = {};
  std::copy(low + first, low + count, rest[0]);
  if (high != nullptr) std::copy(high + first, high + count, rest[1]);
  join_panel(rest[0], rest[1]);
}

void join_two_rows(const void* low, const void* high, DType type, int64_t count, float* to, int64_t panel_stride) {
  if (type == DType::f32) {
    return join_rows_of<float>(low, high, count, to, panel_stride, [](const float* a, const float* b) HWY_ATTR {
      return to_bf16_pairs(hn::LoadU(kFloats, a), hn::LoadU(kFloats, b));
    });
  }
  join_rows_of<int16_t>(low, high, count, to, panel_stride, [](const int16_t* a, const int16_t* b) HWY_ATTR {
    const Ints first = hn::PromoteTo(kInts, hn::LoadU(kShorts, a)),
               second = hn::PromoteTo(kInts, hn::LoadU(kShorts, b));
    return (first & ints(0xFFFF)) | hn::ShiftLeft<16>(second);
  });
}

void pack_transposed_panels(ConstMatrix from, float* to) {
  for (int64_t first = 0; first < from.rows; first += kCols) {
    float* panel = to + first * from.cols;
    const int64_t width = std::min<int64_t>(kCols, from.rows - first);
    if (width < kCols) std::fill_n(panel, from.cols * kCols, 0.0F);
    transpose_matrix(from.row_range({first, first + width}), {panel, from.cols, width, kCols});
  }
}

const MicroKernel* target_kernel() {
  static constexpr MicroKernel kKernel = {.rows = kRows,
                                          .cols = kCols,
                                          .pack = pack_panels<kCols>,
                                          .pack_transposed = pack_transposed_panels,
                                          .pack_left = pack_panels<kRows>,
                                          .transpose = transpose_matrix,
                                          .split_halves = split_panel_halves,
                                          .join_rows = join_two_rows};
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
