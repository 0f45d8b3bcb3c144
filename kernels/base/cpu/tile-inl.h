// The register-blocked loop of a matrix product, for any arithmetic. Highway includes this once for each instruction
// set, hence the unusual guard.
#if defined(DS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_TILE_INL_H
#undef DS_TILE_INL_H
#else
#define DS_TILE_INL_H
#endif

#include "kernels/base/cpu/micro_kernel.h"
#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {

// A tile's sums fill three quarters of the registers. The portable target has no registers to fit, and takes the shape
// of AVX-512 so that every machine can test that shape.
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
constexpr bool kLargeTile = true;
#else
constexpr bool kLargeTile = kLanes >= 16;
#endif
constexpr int kRows = kLargeTile ? 12 : 6, kCols = kLargeTile ? 32 : 16;
constexpr int kPanelVectors = kCols / kLanes;

// Plain fp32, and the pattern for other arithmetics. A step of the loop takes one 32-bit word of each row of the left
// operand, and kBytes of each column of the right one.
struct FloatArithmetic {
  using Sum = Vec;
  static constexpr int kBytes = 4;
  static constexpr int kHeaderWords = 0;  // of each column of a panel, before its steps

  static HWY_INLINE Sum zero() { return hn::Zero(kFloats); }
  static HWY_INLINE Vec left(const float* word) { return splat(*word); }
  static HWY_INLINE Vec right(const char* at) { return hn::LoadU(kFloats, reinterpret_cast<const float*>(at)); }
  static HWY_INLINE Sum add_product(Sum sum, Vec a, Vec b) { return hn::MulAdd(a, b, sum); }
  static HWY_INLINE Vec value_of(Sum sum, const Strip& /*strip*/, int /*row*/, const float* /*header*/) { return sum; }
};

// Computes Rows x kVectors vectors, from column `col` on.
template <class With, int Rows, int kVectors>
HWY_INLINE void multiply_tile(const Strip& s, int64_t col, const float* addend, float* c, int64_t c_stride) {
  constexpr int kVectorBytes = kLanes * With::kBytes;
  typename With::Sum sums[Rows][kVectors];
  DS_UNROLL for (int r = 0; r < Rows; ++r) {
    DS_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = With::zero();
    for (int line = 0; line < kVectors * kLanes; line += kLineFloats) __builtin_prefetch(c + r * c_stride + line, 1);
  }

  // Three rows share a pointer, as x86 can add one or two strides to it for free.
  constexpr int kGroups = (Rows + 2) / 3;
  const int64_t a_stride = s.a_stride, a_step = s.a_step, panel_bytes = s.panel_stride * int64_t{sizeof(float)};
  const float* a[kGroups];
  DS_UNROLL for (int g = 0; g < kGroups; ++g) a[g] = s.a + 3 * g * a_stride;
  const float* panels = s.b + col / kCols * s.panel_stride;
  const char* b = reinterpret_cast<const char*>(panels + With::kHeaderWords * kCols);
  constexpr int64_t kStepBytes = kCols * With::kBytes;
  const int64_t stretch = (s.ahead != nullptr ? ReadAhead::kStepWords : s.depth) * kStepBytes;
  for (const char* const end = b + s.depth * kStepBytes; b != end;) {
    if (s.ahead != nullptr) s.ahead->step();
#pragma GCC unroll 2
    for (const char* const pause = b + std::min(stretch, end - b); b != pause; b += kStepBytes) {
      // The operands of the inner loop stay in registers, so it is the shorter one.
      if constexpr (kVectors <= kPanelVectors) {
        DS_UNROLL for (int r = 0; r < Rows; ++r) {
          const auto left = With::left(&a[r / 3][r % 3 * a_stride]);
          DS_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = With::add_product(sums[r][v], left, With::right(b + v * kVectorBytes));
          }
        }
      } else {
        DS_UNROLL for (int v = 0; v < kVectors; ++v) {
          const auto right = With::right(b + v / kPanelVectors * panel_bytes + v % kPanelVectors * kVectorBytes);
          DS_UNROLL for (int r = 0; r < Rows; ++r) {
            sums[r][v] = With::add_product(sums[r][v], With::left(&a[r / 3][r % 3 * a_stride]), right);
          }
        }
      }
      DS_UNROLL for (int g = 0; g < kGroups; ++g) a[g] += a_step;
    }
  }

  Vec values[Rows][kVectors];
  DS_UNROLL for (int r = 0; r < Rows; ++r) {
    DS_UNROLL for (int v = 0; v < kVectors; ++v) {
      const float* header = panels + v / kPanelVectors * s.panel_stride + v % kPanelVectors * kLanes;
      values[r][v] = With::value_of(sums[r][v], s, r, header);
    }
  }
  if (addend != nullptr) {
    DS_UNROLL for (int r = 0; r < Rows; ++r) {
      const float* row = addend + r * s.addend_stride + col;
      DS_UNROLL for (int v = 0; v < kVectors; ++v) values[r][v] += hn::LoadU(kFloats, row + v * kLanes);
    }
  }
  DS_UNROLL for (int r = 0; r < Rows; ++r) {
    DS_UNROLL for (int v = 0; v < kVectors; ++v) hn::StoreU(values[r][v], kFloats, c + r * c_stride + v * kLanes);
  }
}

template <class With, int Rows>
HWY_NOINLINE void multiply_rows(const Strip& s) {
  int64_t col = 0;
  // Few rows take several panels at once, or each multiply-add would wait for the one before.
  constexpr int kPanels = Rows == 1 ? 4 : Rows <= 3 ? 2 : 1;
  if constexpr (kPanels > 1) {
    for (; col + kPanels * kCols <= s.cols; col += kPanels * kCols) {
      multiply_tile<With, Rows, kPanels * kPanelVectors>(s, col, s.addend, s.c + col, s.c_stride);
    }
  }
  for (; col < s.cols; col += kCols) {
    if constexpr (Rows > kRows / 2 && kLanes == kCols / 2) {
      if (col + kLanes == s.cols) return multiply_tile<With, Rows, 1>(s, col, s.addend, s.c + col, s.c_stride);
    }
    float edge[Rows * kCols];
    const bool whole = col + kCols <= s.cols;
    multiply_tile<With, Rows, kPanelVectors>(s, col, whole ? s.addend : nullptr, whole ? s.c + col : edge,
                                             whole ? s.c_stride : kCols);
    if (whole) continue;
    for (int r = 0; r < Rows; ++r) {
      for (int64_t n = col; n < s.cols; ++n) {
        const float sum = edge[r * kCols + n - col];
        s.c[r * s.c_stride + n] = s.addend == nullptr ? sum : sum + s.addend[r * s.addend_stride + n];
      }
    }
  }
}

// Here the strip's depth counts steps.
template <class With, int Rows = kRows>
void multiply_strip(const Strip& strip) {
  if constexpr (Rows > 1) {
    if (strip.rows < Rows) return multiply_strip<With, Rows - 1>(strip);
  }
  multiply_rows<With, Rows>(strip);
}

// Only the multiply-adds of so many steps, on registers. Returns how many words they have multiplied.
template <class With>
int64_t spin(int64_t rounds, const float* words) {
  constexpr int kChains = kRows * kPanelVectors;
  const auto left = With::left(words);
  const auto right = With::right(reinterpret_cast<const char*>(words));
  typename With::Sum sums[kChains];
  // Different starts, or the compiler would compute one chain for all.
  DS_UNROLL for (int i = 0; i < kChains; ++i) sums[i] = With::add_product(With::zero(), With::left(words + i), right);
  for (int64_t round = 0; round < rounds; ++round) {
    DS_UNROLL for (auto& sum : sums) sum = With::add_product(sum, left, right);
  }
  DS_UNROLL for (const auto& sum : sums) asm volatile("" : : "g"(hn::GetLane(sum)));
  return rounds * kChains * kLanes;
}

}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
