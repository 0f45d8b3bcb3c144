// Vectors of integers, and scaling to them. Highway includes this once for each instruction set, hence the guard.
#if defined(DS_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_INTEGERS_INL_H
#undef DS_INTEGERS_INL_H
#else
#define DS_INTEGERS_INL_H
#endif

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {

constexpr hn::RebindToSigned<hn::ScalableTag<float>> kInts;
constexpr hn::Rebind<int16_t, hn::ScalableTag<float>> kShorts;
constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves;
using Ints = hn::Vec<hn::RebindToSigned<hn::ScalableTag<float>>>;

HWY_INLINE Ints ints(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Ints low_half(Ints pairs) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pairs)); }

// In every lane. A NaN counts as the largest.
HWY_INLINE Vec largest_magnitude(const float* values, int64_t count) {
  Ints bits = hn::Zero(kInts);
  for (Cursor at(0, count); at.more(); at.advance()) bits = hn::Max(bits, hn::BitCast(kInts, hn::Abs(at.load(values))));
  return hn::BitCast(kFloats, hn::MaxOfLanes(kInts, bits));
}

// What takes values up to `largest` to integers up to `limit`. A NaN or an infinity stays in the scale that undoes it.
HWY_INLINE Vec quantising_factor(Vec largest, float limit) {
  return hn::IfThenElseZero(largest > splat(1e-30F), splat(limit) / largest);
}

}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
