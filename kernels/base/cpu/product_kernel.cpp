// Adjacent values of the depth share a 32-bit lane, the first in its lowest bits, as the instructions want them.
#include "kernels/base/cpu/product_kernel.h"

#include <cmath>
#include <cstring>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "kernels/base/cpu/convert.h"
#include "kernels/base/cpu/instruction_set.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/product_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/amx_strip-inl.h"
#include "kernels/base/cpu/rotation-inl.h"
#include "kernels/base/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Ints splat_word(const float* word) {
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
  static HWY_INLINE Ints left(const float* word) { return splat_word(word); }
  static HWY_INLINE Ints right(const char* at) { return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(at)); }

  static HWY_INLINE Sum add_product(Sum sum, Ints a, Ints b) {
    if constexpr (kByInstruction) {
#if HWY_TARGET == HWY_AVX3
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_NEON
      asm(".arch armv8.2-a+crypto+fp16+dotprod+bf16\n bfdot %0.4s, %1.8h, %2.8h"
          : "+w"(sum.raw)
          : "w"(a.raw), "w"(b.raw));
#endif
      return sum;
    }
    const auto first = [](Ints pairs) HWY_ATTR { return hn::BitCast(kFloats, hn::ShiftLeft<16>(pairs)); };
    const auto second = [](Ints pairs) HWY_ATTR { return hn::BitCast(kFloats, pairs & ints(-0x10000)); };
    return hn::MulAdd(first(a), first(b), hn::MulAdd(second(a), second(b), sum));
  }
};

// Rows of 16 bits meet columns of 8. A panel starts with its columns' scales.
struct IntegerPairs {
  using Sum = Ints;
  static constexpr int kBytes = 2, kHeaderWords = 1;

  static HWY_INLINE Sum zero() { return hn::Zero(kInts); }
  static HWY_INLINE Ints left(const float* word) { return splat_word(word); }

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
    return hn::ConvertTo(kFloats, sum) * hn::LoadU(kFloats, header) * splat(strip.row_scales[row].scale);
  }
};

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
// On x86 one factor is unsigned. So the columns get 128 added, and the row's sum takes that out again.
struct ByteQuads : IntegerPairs {
  static constexpr int kBytes = 4;
  static constexpr int32_t kOffset = HWY_TARGET == HWY_NEON ? 0 : 128;

  static HWY_INLINE Ints right(const char* at) {
    return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(at)) ^ ints(static_cast<int32_t>(kOffset * 0x01010101U));
  }
  static HWY_INLINE Sum add_product(Sum sum, Ints a, Ints b) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %1, %2, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
    asm(".arch armv8.2-a+crypto+fp16+dotprod+bf16\n sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(a.raw), "w"(b.raw));
#endif
    return sum;
  }
  static HWY_INLINE Vec value_of(Sum sum, const Strip& strip, int row, const float* header) {
    return IntegerPairs::value_of(sum - ints(kOffset * strip.row_scales[row].sum), strip, row, header);
  }
};
#endif

void clear_words_after(float* words, int64_t bytes) {
  if (bytes % kLineBytes != 0) std::memset(reinterpret_cast<char*>(words) + bytes, 0, kLineBytes - bytes % kLineBytes);
}

RowScale row_to_bf16(const float* row, int64_t depth, float* words) {
  auto* to = reinterpret_cast<int16_t*>(words);
  for (Cursor at(0, depth); at.more(); at.advance(), to += kLanes) hn::StoreU(to_bf16(at.load(row)), kShorts, to);
  clear_words_after(words, 2 * depth);
  return {};
}

RowScale row_to_int16(const float* row, int64_t depth, float* words) {
  constexpr float kLargestInt16 = 32767;
  const float scale = quantise_block(row, depth, kLargestInt16, [words](int64_t first, Ints some) HWY_ATTR {
    hn::StoreU(hn::DemoteTo(kShorts, some), kShorts, reinterpret_cast<int16_t*>(words) + first);
  });
  clear_words_after(words, 2 * depth);
  return {scale};
}

RowScale row_to_int8(const float* row, int64_t depth, float* words) {
  Ints sums = hn::Zero(kInts);
  const float scale = quantise_block(row, depth, kLargestInt8, [&](int64_t first, Ints some) HWY_ATTR {
    store_int8(some, reinterpret_cast<int8_t*>(words) + first);
    sums += some;
  });
  clear_words_after(words, depth);
  return {scale, std::isfinite(scale) ? hn::GetLane(hn::SumOfLanes(kInts, sums)) : 0};
}

// A block of the right operand has 256 KiB, or twice that in the larger cache of a processor with AMX.
template <class With>
constexpr ProductKernel vector_kernel(std::string_view unit, bool beats_fp32, int64_t values_in_word = 1,
                                      decltype(ProductKernel::narrow_row) narrow_row = nullptr) {
  return {unit,       beats_fp32, kRows, With::kHeaderWords > 0 ? 512 : 256, values_in_word, 1, multiply_strip<With>,
          narrow_row, spin<With>};
}

template <class Tiles, bool kInt8>
constexpr ProductKernel amx_kernel(std::string_view unit) {
  return {unit,
          true,
          kAmxSquare,
          512,
          kInt8 ? 4 : 2,
          kAmxSide,
          multiply_amx_strip<Tiles, kInt8>,
          kInt8 ? row_to_int8 : row_to_bf16,
          spin_amx<Tiles, kInt8>};
}

// Each returns the best that this processor has for the target.
ProductKernel best_for_bf16() {
#if HWY_TARGET == HWY_AVX3
  // Intel's processors take twice as long for this instruction as for the two that it replaces.
  if (has_bf16_vectors())
    return vector_kernel<Bf16Pairs<true>>("AVX-512 bf16", __builtin_cpu_is("amd"), 2, row_to_bf16);
#elif HWY_TARGET == HWY_NEON
  if (has_bf16_vectors()) return vector_kernel<Bf16Pairs<true>>("NEON bf16", true, 2, row_to_bf16);
#endif
  return vector_kernel<Bf16Pairs<false>>("an imitation in fp32", false, 2, row_to_bf16);
}

ProductKernel best_for_int8(bool allows_byte_products) {
#if HWY_TARGET == HWY_AVX3
  if (allows_byte_products && __builtin_cpu_supports("avx512vnni"))
    return vector_kernel<ByteQuads>("AVX-512 VNNI", true, 4, row_to_int8);
#elif HWY_TARGET == HWY_AVX2
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (allows_byte_products && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & bit_AVXVNNI) != 0)
    return vector_kernel<ByteQuads>("AVX-VNNI", true, 4, row_to_int8);
#elif HWY_TARGET == HWY_NEON
  if (allows_byte_products && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
    return vector_kernel<ByteQuads>("NEON dot products", true, 4, row_to_int8);
#else
  static_cast<void>(allows_byte_products);
#endif
  return vector_kernel<IntegerPairs>("16-bit products", HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2, 2,
                                     row_to_int16);
}

template <bool kInt8>
const ProductKernel* amx_kernel_in_use() {
  static constexpr ProductKernel kModel = amx_kernel<AmxModel, kInt8>("a model of AMX");
#if HWY_TARGET == HWY_AVX3
  static constexpr ProductKernel kHardware = amx_kernel<AmxHardware, kInt8>("AMX");
  if (amx_in_use() == Amx::hardware) return &kHardware;
#endif
  return amx_in_use() == Amx::model ? &kModel : nullptr;
}

const ProductKernel* target_product_kernel(Precision precision) {
  static constexpr ProductKernel kFp32 = vector_kernel<FloatArithmetic>("fp32", false);
  static constexpr ProductKernel kFp16 = vector_kernel<HalfWeights>("fp32", false);
  if (precision != Precision::bf16 && precision != Precision::int8)
    return precision == Precision::fp16 ? &kFp16 : &kFp32;
  static const ProductKernel bf16 = best_for_bf16(), bytes = best_for_int8(true), pairs = best_for_int8(false);
  const bool int8 = precision == Precision::int8;
  if (const ProductKernel* amx = int8 ? amx_kernel_in_use<true>() : amx_kernel_in_use<false>()) return amx;
  return !int8 ? &bf16 : avoids_byte_products() ? &pairs : &bytes;
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(target_product_kernel);
const ProductKernel& product_kernel(Precision precision) {
  return *HWY_DYNAMIC_DISPATCH(target_product_kernel)(precision);
}

Precision float_precision_for(Precision precision) {
  const bool wanted = precision == Precision::bf16 || precision == Precision::int8;
  return wanted && product_kernel(Precision::bf16).beats_fp32 ? Precision::bf16 : Precision::fp32;
}

}  // namespace ds::kernels::cpu
#endif
