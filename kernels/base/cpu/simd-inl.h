// Vector types and functions. Highway includes this once for each instruction set, hence the unusual guard.
// Every function keeps a NaN, and gives an element the same bits in any lane.
#if defined(DS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_SIMD_INL_H
#undef DS_SIMD_INL_H
#else
#define DS_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <limits>

// For loops over arrays that must stay in registers. The portable target has none to fit.
#undef DS_UNROLL
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
#define DS_UNROLL
#else
#define DS_UNROLL _Pragma("GCC unroll 32")
#endif

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));
using Vec = hn::Vec<hn::ScalableTag<float>>;

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }

// Walks [begin, end) of some arrays a vector at a time, and touches nothing beyond the end:
//   for (Cursor at(0, size); at.more(); at.advance()) at.store(tanh(at.load(x)), y);
class Cursor {
 public:
  HWY_INLINE Cursor(int64_t begin, int64_t end) : index_(begin), end_(end) {}

  HWY_INLINE bool more() const { return index_ < end_; }
  HWY_INLINE void advance() { index_ += kLanes; }
  HWY_INLINE int64_t index() const { return index_; }
  HWY_INLINE int64_t left() const { return end_ - index_; }

  HWY_INLINE Vec load(const float* array, float beyond_end = 0) const {
    if (HWY_LIKELY(index_ + kLanes <= end_)) return hn::LoadU(kFloats, array + index_);
    return load_part(array + index_, end_ - index_, beyond_end);
  }

  HWY_INLINE void store(Vec value, float* array) const {
    if (HWY_LIKELY(index_ + kLanes <= end_)) return hn::StoreU(value, kFloats, array + index_);
    store_part(value, array + index_, end_ - index_);
  }

 private:
  static HWY_INLINE Vec load_part(const float* from, int64_t count, float beyond_end) {
    float lanes[kLanes];
    for (int i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : beyond_end;
    return hn::LoadU(kFloats, lanes);
  }

  static HWY_INLINE void store_part(Vec value, float* to, int64_t count) {
    float lanes[kLanes];
    hn::StoreU(value, kFloats, lanes);
    for (int i = 0; i < kLanes; ++i) {
      if (i < count) to[i] = lanes[i];
    }
  }

  int64_t index_, end_;
};

// What the minimum and maximum instructions do with a NaN differs between processors; comparisons do not.
HWY_INLINE Vec clamp_magnitude(Vec x, float limit) {
  return hn::IfThenElse(hn::Abs(x) > splat(limit), hn::CopySignToAbs(splat(limit), x), x);
}

HWY_INLINE Vec relu(Vec x) { return hn::IfThenZeroElse(x < splat(0), x); }

// e^x = scale * (1 + excess), where scale is a power of two.
struct ExpParts {
  Vec scale, excess;
};

constexpr float kLog2OfE = 1.44269504F;
// Adding 1.5 * 2^23 rounds to an integer n and leaves it in the low bits, here with the exponent's bias added.
constexpr float kShifter = 0x1.8p23F + 127;

// 2^n from such a sum.
HWY_INLINE Vec power_from_shifted(Vec shifted) {
  const hn::RebindToUnsigned<hn::ScalableTag<float>> bits;
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
}

// For |x| <= 87.
HWY_INLINE ExpParts exp_parts(Vec x) {
  const Vec shifted = hn::MulAdd(x, splat(kLog2OfE), splat(kShifter));
  const Vec n = shifted - splat(kShifter), scale = power_from_shifted(shifted);
  // r = x - n ln 2, with ln 2 in two parts so that the first product is exact.
  const Vec r = hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
  Vec series = splat(1.0F / 5040);
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2}) {
    series = hn::MulAdd(series, r, splat(term));
  }
  return {scale, hn::MulAdd(series * r, r, r)};
}

// Zero below -87, and no greater than e^87.
HWY_INLINE Vec exp(Vec x) {
  const ExpParts e = exp_parts(clamp_magnitude(x, 87));
  return hn::IfThenZeroElse(x < splat(-87), hn::MulAdd(e.scale, e.excess, e.scale));
}

// For |x| <= 126. It takes half the time of exp(), and is good to 2e-7.
HWY_INLINE Vec power_of_two(Vec x) {
  const Vec shifted = x + splat(kShifter), fraction = x - (shifted - splat(kShifter));
  Vec series = splat(0.00132647423F);
  for (const float term : {0.00967151798F, 0.0555073376F, 0.24022242F, 0.693146978F, 1.0F})
    series = hn::MulAdd(series, fraction, splat(term));
  return series * power_from_shifted(shifted);
}

// e^x for x <= 0, whose error is small beside 1.
HWY_INLINE Vec fading_exp(Vec x) { return hn::IfThenZeroElse(x < splat(-87), power_of_two(x * splat(kLog2OfE))); }

HWY_INLINE Vec sigmoid(Vec x) { return splat(1) / (splat(1) + exp(hn::Neg(x))); }

// From e^2x - 1, which keeps its precision near zero.
HWY_INLINE Vec tanh(Vec x) {
  const ExpParts e = exp_parts(clamp_magnitude(x + x, 20));
  const Vec less_one = hn::MulAdd(e.scale, e.excess, e.scale - splat(1));
  return less_one / (less_one + splat(2));
}

// Slopes, from the functions' values.
HWY_INLINE Vec sigmoid_slope(Vec y) { return hn::NegMulAdd(y, y, y); }
HWY_INLINE Vec tanh_slope(Vec y) { return hn::NegMulAdd(y, y, splat(1)); }

constexpr float kImpossible = -std::numeric_limits<float>::infinity();  // as a log-probability

}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
