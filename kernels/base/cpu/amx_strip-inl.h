// The loop of a matrix product on AMX's tiles, or on their model. Highway includes this once for each instruction set,
// hence the unusual guard.
#if defined(DS_AMX_STRIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_AMX_STRIP_INL_H
#undef DS_AMX_STRIP_INL_H
#else
#define DS_AMX_STRIP_INL_H
#endif

#include <utility>

#include "kernels/base/cpu/amx.h"
#include "kernels/base/cpu/integers-inl.h"
#include "kernels/base/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {

constexpr int kAmxSquare = 2 * kAmxSide;

// The sums of a strip's rows and kAmxSquare columns, as the tiles have stored them.
template <bool kInt8>
class AmxSums {
 public:
  explicit AmxSums(const Strip& strip) : s_(strip) {}

  float* restart(int64_t col) {
    finish_rows(s_.rows);
    col_ = col;
    next_row_ = 0;
    return sums_;
  }

  // Moves some more rows to the result.
  HWY_INLINE void finish_rows(int64_t count) {
    for (const int64_t end = std::min(next_row_ + count, s_.rows); next_row_ < end; ++next_row_) {
      const float* addend = s_.addend != nullptr ? s_.addend + next_row_ * s_.addend_stride : nullptr;
      Cursor at(col_, s_.cols);
      for (int n = 0; n < kAmxSquare && at.more(); n += kLanes, at.advance()) {
        Vec value = hn::Load(kFloats, sums_ + next_row_ * kAmxSquare + n);
        if constexpr (kInt8) {
          const Vec of_columns = hn::LoadU(kFloats, column_at(s_, col_ + n));
          value =
              hn::ConvertTo(kFloats, hn::BitCast(kInts, value)) * of_columns * splat(s_.row_scales[next_row_].scale);
        }
        at.store(addend != nullptr ? value + at.load(addend) : value, s_.c + next_row_ * s_.c_stride);
      }
    }
  }

  static HWY_INLINE const float* column_at(const Strip& s, int64_t col) {
    return s.b + static_cast<uint64_t>(col) / kCols * s.panel_stride + static_cast<uint64_t>(col) % kCols;
  }

 private:
  alignas(64) float sums_[kAmxSquare * kAmxSquare];
  const Strip s_;
  int64_t col_ = 0, next_row_ = kAmxSquare;
};

// Tiles 0 to 3 hold a square of sums, 4 and 5 the left operand, and 6 and 7 the right one. The left operand stays in
// the first-level cache. While the tiles multiply, the vector units finish the square before and fetch the next strip.
template <class Tiles, bool kInt8, bool kTall>
HWY_NOINLINE void multiply_amx_rows(const Strip& s) {
  Tiles tiles;
  const auto add_product = [&]<int kC, int kA, int kB>() HWY_ATTR {
    kInt8 ? tiles.template add_int8_product<kC, kA, kB>() : tiles.template add_bf16_product<kC, kA, kB>();
  };
  AmxSums<kInt8> finished(s);
  const int64_t steps = s.depth / kAmxSide, rows_in_step = ceil_div(s.rows, steps), a_stride = s.a_stride;
  const int64_t rows_ahead = ceil_div(kAmxSquare, ceil_div(s.cols, kAmxSquare));
  const float* ahead = s.a + kAmxSquare * a_stride;
  for (int64_t col = 0; col < s.cols; col += kAmxSquare, ahead += rows_ahead * a_stride) {
    const float* first = AmxSums<kInt8>::column_at(s, col) + (kInt8 ? kCols : 0);
    const float* second =
        col + kAmxSide < s.cols ? AmxSums<kInt8>::column_at(s, col + kAmxSide) + (kInt8 ? kCols : 0) : first;
    tiles.template zero<0>();
    tiles.template zero<1>();
    if constexpr (kTall) {
      tiles.template zero<2>();
      tiles.template zero<3>();
    }
    for (int64_t k = 0; k < s.depth; k += kAmxSide) {
      tiles.template load<4>(s.a + k, a_stride);
      tiles.template stream<6>(first + k * kCols, kCols);
      add_product.template operator()<0, 4, 6>();
      tiles.template stream<7>(second + k * kCols, kCols);
      add_product.template operator()<1, 4, 7>();
      if constexpr (kTall) {
        tiles.template load<5>(s.a + kAmxSide * a_stride + k, a_stride);
        add_product.template operator()<2, 5, 6>();
        add_product.template operator()<3, 5, 7>();
        for (int64_t row = 0; row < rows_ahead; ++row) __builtin_prefetch(ahead + row * a_stride + k, 0, 2);
      }
      if (s.ahead != nullptr) s.ahead->step();
      finished.finish_rows(rows_in_step);
    }
    float* sums = finished.restart(col);
    tiles.template store<0>(sums, kAmxSquare);
    tiles.template store<1>(sums + kAmxSide, kAmxSquare);
    if constexpr (kTall) {
      tiles.template store<2>(sums + kAmxSide * kAmxSquare, kAmxSquare);
      tiles.template store<3>(sums + kAmxSide * kAmxSquare + kAmxSide, kAmxSquare);
    }
  }
  finished.finish_rows(s.rows);
}

// It reads whole tiles of the left operand, whatever their spare rows hold.
template <class Tiles, bool kInt8>
void multiply_amx_strip(const Strip& strip) {
  strip.rows > kAmxSide ? multiply_amx_rows<Tiles, kInt8, true>(strip) : multiply_amx_rows<Tiles, kInt8, false>(strip);
}

template <class Tiles, bool kInt8>
int64_t spin_amx(int64_t rounds, const float* words) {
  Tiles tiles;
  [&]<int... kTile>(std::integer_sequence<int, kTile...>) HWY_ATTR { (tiles.template load<kTile>(words, 0), ...); }
  (std::make_integer_sequence<int, 8>());
  for (int64_t round = 0; round < rounds; ++round) {
    [&]<int... kC>(std::integer_sequence<int, kC...>) HWY_ATTR {
      if constexpr (kInt8) {
        (tiles.template add_int8_product<kC, 4 + kC / 2, 6 + kC % 2>(), ...);
      } else {
        (tiles.template add_bf16_product<kC, 4 + kC / 2, 6 + kC % 2>(), ...);
      }
    }
    (std::make_integer_sequence<int, 4>());
  }
  return rounds * kAmxSquare * kAmxSquare * kAmxSide;
}

}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
