// Vectors of integers and of bf16, and the way to them. Highway includes this once for each instruction set, hence the
// guard.
#if defined(DS_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_INTEGERS_INL_H
#undef DS_INTEGERS_INL_H
#else
#define DS_INTEGERS_INL_H
#endif

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {

constexpr hn::RebindToSigned<hn::ScalableTag<float>> kInts;
constexpr hn::Rebind<int16_t, hn::ScalableTag<float>> kShorts;
constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves;
constexpr hn::Rebind<int8_t, hn::ScalableTag<float>> kInt8s;
using Ints = hn::Vec<hn::RebindToSigned<hn::ScalableTag<float>>>;

HWY_INLINE Ints ints(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Ints low_half(Ints pairs) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pairs)); }

HWY_INLINE bool has_bf16_vectors() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16");
#elif HWY_TARGET == HWY_NEON
  return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  return false;
#endif
}

// The nearest bf16, in the high half of each lane. The low half is left over from the rounding.
HWY_INLINE Ints rounded_to_bf16(Vec x) {
  const Ints bits = hn::BitCast(kInts, x), magnitude = bits & ints(0x7FFFFFFF);
  const auto is_nan = magnitude > ints(0x7F800000);
  const Ints rounding = (hn::ShiftRight<16>(bits) & ints(1)) + ints(0x7FFF);
  const Ints rounded = hn::IfThenElse(is_nan, bits | ints(0x400000), bits + hn::IfThenZeroElse(is_nan, rounding));
  return hn::IfThenElse(magnitude < ints(0x800000), bits ^ magnitude, rounded);
}

// Highway has no target for the instructions that these two use, and assembly needs none.
HWY_INLINE auto to_bf16(Vec x) {
#if HWY_TARGET == HWY_AVX3
  if (HWY_LIKELY(has_bf16_vectors())) {
    auto rounded = hn::Zero(kShorts);
    asm volatile("vcvtneps2bf16 %1, %0" : "=v"(rounded.raw) : "v"(x.raw));
    return rounded;
  }
#endif
  return hn::DemoteTo(kShorts, hn::ShiftRight<16>(rounded_to_bf16(x)));
}

HWY_INLINE Ints to_bf16_pairs(Vec low, Vec high) {
#if HWY_TARGET == HWY_AVX3
  if (HWY_LIKELY(has_bf16_vectors())) {
    __m512i halves;
    asm volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(low.raw), "v"(high.raw));
    const Ints lanes = hn::Iota(kInts, 0), order = lanes | hn::ShiftLeft<16>(lanes + ints(kLanes));
    return Ints{_mm512_permutexvar_epi16(order.raw, halves)};
  }
#endif
  return (hn::ShiftRight<16>(rounded_to_bf16(low)) & ints(0xFFFF)) | (rounded_to_bf16(high) & ints(-0x10000));
}

HWY_INLINE void store_int8(Ints values, int8_t* to) {
#if HWY_TARGET == HWY_AVX3
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm512_maskz_cvtsepi32_epi8(0xFFFF, values.raw));  // Highway takes three steps
#else
  hn::StoreU(hn::DemoteTo(kInt8s, values), kInt8s, to);
#endif
}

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
