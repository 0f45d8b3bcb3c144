// Two adjacent values of the depth share a 32-bit lane, the first in its low half, as the instructions want them.
#include "kernels/base/cpu/narrow_kernel.h"

#include <cstring>

#include "kernels/base/cpu/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/narrow_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/integers-inl.h"
#include "kernels/base/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Ints splat_pair(const float* word) {
  int32_t pair = 0;
  std::memcpy(&pair, word, sizeof pair);
  return ints(pair);
}

struct HalfWeights : FloatArithmetic {
  static constexpr int kBytes = 2;

  static HWY_INLINE Vec right(const char* at) {
    return hn::PromoteTo(kFloats, hn::LoadU(kHalves, reinterpret_cast<const hwy::float16_t*>(at)));
  }
};

// Highway has no targets for the dot-product instructions, and assembly needs none.
template <bool kByInstruction>
struct Bf16Pairs : FloatArithmetic {
  static HWY_INLINE Ints left(const float* word) { return splat_pair(word); }
  static HWY_INLINE Ints right(const char* at) { return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(at)); }

  static HWY_INLINE Sum add_product(Sum sum, Ints a, Ints b) {
    if constexpr (kByInstruction) {
#if HWY_TARGET == HWY_AVX3
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_NEON
      asm(".arch armv8.2-a+crypto+fp16+bf16\n bfdot %0.4s, %1.8h, %2.8h" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
#endif
      return sum;
    }
    const auto first = [](Ints pairs) HWY_ATTR { return hn::BitCast(kFloats, hn::ShiftLeft<16>(pairs)); };
    const auto second = [](Ints pairs) HWY_ATTR { return hn::BitCast(kFloats, pairs & ints(-0x10000)); };
    return hn::MulAdd(first(a), first(b), hn::MulAdd(second(a), second(b), sum));
  }

  // Returns the row's scale.
  static HWY_INLINE float narrow_row(const float* row, int64_t depth, int16_t* to) {
    return narrow(row, depth, DType::bf16, to);
  }
};

// A panel starts with its columns' scales.
template <bool kByVnni>
struct IntegerPairs {
  using Sum = Ints;
  static constexpr int kBytes = 2, kHeaderWords = 1;
  static constexpr float kLeftLimit = 32767;

  static HWY_INLINE Sum zero() { return hn::Zero(kInts); }
  static HWY_INLINE Ints left(const float* word) { return splat_pair(word); }

#if HWY_TARGET == HWY_SCALAR
  static HWY_INLINE Ints right(const char* at) {
    return ints(static_cast<int8_t>(at[1]) * 0x10000 + static_cast<uint16_t>(static_cast<int8_t>(at[0])));
  }
  static HWY_INLINE Sum add_product(Sum sum, Ints a, Ints b) {
    return sum + low_half(a) * low_half(b) + hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b);
  }
#else
  using Pairs = hn::Repartition<int16_t, hn::ScalableTag<float>>;

  static HWY_INLINE Ints right(const char* at) {
    const hn::Rebind<int8_t, Pairs> bytes;
    return hn::BitCast(kInts, hn::PromoteTo(Pairs(), hn::LoadU(bytes, reinterpret_cast<const int8_t*>(at))));
  }
  static HWY_INLINE Sum add_product(Sum sum, Ints a, Ints b) {
#if HWY_TARGET == HWY_AVX3
    if constexpr (kByVnni) {
      asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
      return sum;
    }
#endif
    Ints more = zero();
    const Ints some =
        hn::ReorderWidenMulAccumulate(kInts, hn::BitCast(Pairs(), a), hn::BitCast(Pairs(), b), zero(), more);
    const Ints products = hn::RearrangeToOddPlusEven(some, more);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    // GCC would regroup the integer sums of two steps, and run out of registers.
    asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(products.raw));
#else
    sum += products;
#endif
    return sum;
  }
#endif

  static HWY_INLINE Vec value_of(Sum sum, const Strip& strip, int row, const float* header) {
    return hn::ConvertTo(kFloats, sum) * hn::LoadU(kFloats, header) * splat(strip.row_scales[row]);
  }

  static HWY_INLINE float narrow_row(const float* row, int64_t depth, int16_t* to) {
    const Vec largest = largest_magnitude(row, depth);
    const Vec factor = quantising_factor(largest, kLeftLimit);
    for (Cursor at(0, depth); at.more(); at.advance(), to += kLanes) {
      hn::StoreU(hn::DemoteTo(kShorts, hn::NearestInt(at.load(row) * factor)), kShorts, to);
    }
    return hn::GetLane(largest) / kLeftLimit;
  }
};

template <class With>
float narrow_row_to_words(const float* row, int64_t depth, float* words) {
  auto* values = reinterpret_cast<int16_t*>(words);
  const float scale = With::narrow_row(row, depth, values);
  if (depth % 2 != 0) std::memset(values + depth, 0, sizeof *values);
  return scale;
}

// Narrows the strip's rows first. A row's bits therefore depend on no other.
template <class With>
void multiply_pairs(const Strip& strip) {
  constexpr int64_t kRowWords = kNarrowDepth / 2;
  alignas(64) float rows[kRows][kRowWords];
  float scales[kRows];
  for (int64_t r = 0; r < strip.rows; ++r)
    scales[r] = narrow_row_to_words<With>(strip.a + r * strip.a_stride, strip.depth, rows[r]);
  Strip pairs = strip;
  pairs.depth = ceil_div(strip.depth, 2);
  pairs.a = rows[0];
  pairs.a_stride = kRowWords;
  pairs.row_scales = scales;
  multiply_strip<With>(pairs);
}

template <class With>
NarrowKernel kernel_of_pairs() {
  return {multiply_pairs<With>, narrow_row_to_words<With>, multiply_strip<With>};
}

NarrowKernel target_narrow_kernel(Precision precision) {
  if (precision == Precision::fp16) return {multiply_strip<HalfWeights>};
#if HWY_TARGET == HWY_AVX3
  if (precision == Precision::int8 && __builtin_cpu_supports("avx512vnni"))
    return kernel_of_pairs<IntegerPairs<true>>();
#endif
  if (precision == Precision::int8) return kernel_of_pairs<IntegerPairs<false>>();
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON
  if (has_bf16_instructions()) return kernel_of_pairs<Bf16Pairs<true>>();
#endif
  return kernel_of_pairs<Bf16Pairs<false>>();
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(target_narrow_kernel);
NarrowKernel narrow_kernel(Precision precision) { return HWY_DYNAMIC_DISPATCH(target_narrow_kernel)(precision); }

}  // namespace ds::kernels::cpu
#endif
