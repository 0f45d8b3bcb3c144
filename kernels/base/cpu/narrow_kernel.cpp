// Two adjacent values of the depth share a 32-bit lane, the first in its low half, as the instructions want them.
#include "kernels/base/cpu/narrow_kernel.h"

#include <bit>
#include <cstring>
#include <type_traits>

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/narrow_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<hn::ScalableTag<float>> kInts;
constexpr hn::Rebind<int16_t, hn::ScalableTag<float>> kShorts;
constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves;
using Ints = hn::Vec<hn::RebindToSigned<hn::ScalableTag<float>>>;

HWY_INLINE Ints ints(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Ints low_half(Ints pairs) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pairs)); }
HWY_INLINE Ints magnitude_bits(Vec x) { return hn::BitCast(kInts, hn::Abs(x)); }  // a NaN's are the largest

HWY_INLINE Ints splat_pair(const float* word) {
  int32_t pair = 0;
  std::memcpy(&pair, word, sizeof pair);
  return ints(pair);
}

// To the nearest even, as a signed 16-bit number.
HWY_INLINE Ints bf16_bits(Vec x) {
  const Ints bits = hn::BitCast(kInts, hn::IfThenElse(hn::IsNaN(x), hn::NaN(kFloats), x));
  const Ints rounding = (hn::ShiftRight<16>(bits) & ints(1)) + ints(0x7FFF);
  return hn::ShiftRight<16>(hn::IfThenElse(hn::RebindMask(kInts, hn::IsNaN(x)), bits, bits + rounding));
}

// What takes values up to `largest` to integers up to `limit`. A NaN or an infinity stays in the scale that undoes it.
HWY_INLINE Vec quantising_factor(Vec largest, float limit) {
  return hn::IfThenElseZero(largest > splat(1e-30F), splat(limit) / largest);
}

struct HalfWeights : FloatArithmetic {
  static constexpr int kBytes = 2;

  static HWY_INLINE Vec right(const char* at) {
    return hn::PromoteTo(kFloats, hn::LoadU(kHalves, reinterpret_cast<const hwy::float16_t*>(at)));
  }

  static void narrow(const float* panel, int64_t depth, float* to) {
    for (int64_t i = 0; i < depth * kCols; i += kLanes) {
      hn::StoreU(hn::DemoteTo(kHalves, hn::LoadU(kFloats, panel + i)), kHalves,
                 reinterpret_cast<hwy::float16_t*>(to) + i);
    }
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
    for (Cursor at(0, depth); at.more(); at.advance(), to += kLanes) {
      hn::StoreU(hn::DemoteTo(kShorts, bf16_bits(at.load(row))), kShorts, to);
    }
    return 1;
  }

  static void narrow(const float* panel, int64_t depth, float* to) {
    for (int64_t k = 0; k < depth; k += 2) {
      for (int64_t col = 0; col < kCols; col += kLanes) {
        const Ints first = bf16_bits(hn::LoadU(kFloats, panel + k * kCols + col));
        const Ints second = bf16_bits(hn::LoadU(kFloats, panel + (k + 1) * kCols + col));
        hn::StoreU((first & ints(0xFFFF)) | hn::ShiftLeft<16>(second), kInts,
                   reinterpret_cast<int32_t*>(to) + k / 2 * kCols + col);
      }
    }
  }
};

// A panel starts with its columns' scales.
template <bool kByVnni>
struct IntegerPairs {
  using Sum = Ints;
  static constexpr int kBytes = 2, kHeaderWords = 1;
  static constexpr float kLeftLimit = 32767, kRightLimit = 127;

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
    Ints bits = zero();
    for (Cursor at(0, depth); at.more(); at.advance()) bits = hn::Max(bits, magnitude_bits(at.load(row)));
    const Vec largest = hn::BitCast(kFloats, hn::MaxOfLanes(kInts, bits));
    const Vec factor = quantising_factor(largest, kLeftLimit);
    for (Cursor at(0, depth); at.more(); at.advance(), to += kLanes) {
      hn::StoreU(hn::DemoteTo(kShorts, hn::NearestInt(at.load(row) * factor)), kShorts, to);
    }
    return hn::GetLane(largest) / kLeftLimit;
  }

  static void narrow(const float* panel, int64_t depth, float* to) {
    for (int64_t col = 0; col < kCols; col += kLanes) {
      const auto row = [&](int64_t k) HWY_ATTR { return hn::LoadU(kFloats, panel + k * kCols + col); };
      Ints bits = zero();
      for (int64_t k = 0; k < depth; ++k) bits = hn::Max(bits, magnitude_bits(row(k)));
      const Vec largest = hn::BitCast(kFloats, bits), factor = quantising_factor(largest, kRightLimit);
      hn::StoreU(largest / splat(kRightLimit), kFloats, to + col);
      for (int64_t k = 0; k < depth; k += 2) {
        const Ints first = hn::NearestInt(row(k) * factor), second = hn::NearestInt(row(k + 1) * factor);
        hn::StoreU(hn::DemoteTo(kShorts, low_half((first & ints(0xFF)) | hn::ShiftLeft<8>(second))), kShorts,
                   reinterpret_cast<int16_t*>(to + kCols) + k / 2 * kCols + col);
      }
    }
  }
};

// Narrows the strip's rows first. A row's bits therefore depend on no other.
template <class With>
void multiply_pairs(const Strip& strip) {
  constexpr int64_t kRowWords = kNarrowDepth / 2;
  alignas(64) int16_t rows[kRows][kNarrowDepth];
  float scales[kRows];
  for (int64_t r = 0; r < strip.rows; ++r) {
    scales[r] = With::narrow_row(strip.a + r * strip.a_stride, strip.depth, rows[r]);
    if (strip.depth % 2 != 0) rows[r][strip.depth] = 0;
  }
  Strip pairs = strip;
  pairs.depth = ceil_div(strip.depth, 2);
  pairs.a = reinterpret_cast<const float*>(rows);
  pairs.a_stride = kRowWords;
  pairs.row_scales = scales;
  multiply_strip<With>(pairs);
}

bool target_has_bf16() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16");
#elif HWY_TARGET == HWY_NEON
  return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  return false;
#endif
}

template <class With>
NarrowKernel kernel_of_pairs() {
  return {multiply_pairs<With>, With::narrow};
}

NarrowKernel target_narrow_kernel(Precision precision) {
  if (precision == Precision::fp16) return {multiply_strip<HalfWeights>, HalfWeights::narrow};
#if HWY_TARGET == HWY_AVX3
  if (precision == Precision::int8 && __builtin_cpu_supports("avx512vnni"))
    return kernel_of_pairs<IntegerPairs<true>>();
#endif
  if (precision == Precision::int8) return kernel_of_pairs<IntegerPairs<false>>();
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON
  if (target_has_bf16()) return kernel_of_pairs<Bf16Pairs<true>>();
#endif
  return kernel_of_pairs<Bf16Pairs<false>>();
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(target_narrow_kernel);
HWY_EXPORT(target_has_bf16);
NarrowKernel narrow_kernel(Precision precision) { return HWY_DYNAMIC_DISPATCH(target_narrow_kernel)(precision); }
bool has_bf16_instructions() { return HWY_DYNAMIC_DISPATCH(target_has_bf16)(); }

}  // namespace ds::kernels::cpu
#endif
