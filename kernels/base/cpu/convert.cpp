#include "kernels/base/cpu/convert.h"

#include <algorithm>
#include <cstring>

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/convert.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<int8_t, hn::ScalableTag<float>> kBytes;

bool target_has_bf16() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16");
#elif HWY_TARGET == HWY_NEON
  return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  return false;
#endif
}

// Calls convert(from, to) for each vector's worth. The last may be a padded copy.
template <class From, class To, class Convert>
HWY_INLINE void convert_run(const void* source, int64_t count, void* target, const Convert& convert) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) convert(from + done, to + done);
  if (done >= count) return;
  const size_t left = static_cast<size_t>(count) % kLanes;
  From rest[kLanes] = {};
  To converted[kLanes];
  std::memcpy(rest, from + done, left * sizeof(From));
  convert(rest, converted);
  std::memcpy(to + done, converted, left * sizeof(To));
}

void target_widen(const void* from, DType type, float scale, int64_t count, float* to) {
  if (type == DType::bf16) {
    convert_run<int16_t, float>(from, count, to, [](const int16_t* x, float* y) HWY_ATTR {
      hn::StoreU(hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kInts, hn::LoadU(kShorts, x)))), kFloats, y);
    });
  } else if (type == DType::f16) {
    convert_run<hwy::float16_t, float>(from, count, to, [](const hwy::float16_t* x, float* y) HWY_ATTR {
      hn::StoreU(hn::PromoteTo(kFloats, hn::LoadU(kHalves, x)), kFloats, y);
    });
  } else if (type == DType::i8) {
    convert_run<int8_t, float>(from, count, to, [scale](const int8_t* x, float* y) HWY_ATTR {
      hn::StoreU(hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(kBytes, x))) * splat(scale), kFloats, y);
    });
  } else {
    require_dtype(type, DType::f32);
    std::copy_n(static_cast<const float*>(from), count, to);
  }
}

void narrow_to_bf16(const float* from, int64_t count, void* to) {
#if HWY_TARGET == HWY_AVX3
  // Highway has no target for this instruction, and assembly needs none.
  if (target_has_bf16()) {
    return convert_run<float, int16_t>(from, count, to, [](const float* x, int16_t* y) HWY_ATTR {
      auto rounded = hn::Zero(kShorts);
      asm("vcvtneps2bf16 %1, %0" : "=v"(rounded.raw) : "v"(hn::LoadU(kFloats, x).raw));
      hn::StoreU(rounded, kShorts, y);
    });
  }
#endif
  convert_run<float, int16_t>(from, count, to, [](const float* x, int16_t* y) HWY_ATTR {
    const Ints bits = hn::BitCast(kInts, hn::LoadU(kFloats, x)), magnitude = bits & ints(0x7FFFFFFF);
    const auto is_nan = magnitude > ints(0x7F800000);
    const Ints rounding = (hn::ShiftRight<16>(bits) & ints(1)) + ints(0x7FFF);
    const Ints rounded = hn::IfThenElse(is_nan, bits | ints(0x400000), bits + hn::IfThenZeroElse(is_nan, rounding));
    const Ints flushed = hn::IfThenElse(magnitude < ints(0x800000), bits ^ magnitude, rounded);
    hn::StoreU(hn::DemoteTo(kShorts, hn::ShiftRight<16>(flushed)), kShorts, y);
  });
}

float target_narrow(const float* from, int64_t count, DType type, void* to) {
  if (type == DType::bf16) {
    narrow_to_bf16(from, count, to);
  } else if (type == DType::f16) {
    convert_run<float, hwy::float16_t>(from, count, to, [](const float* x, hwy::float16_t* y) HWY_ATTR {
      hn::StoreU(hn::DemoteTo(kHalves, hn::LoadU(kFloats, x)), kHalves, y);
    });
  } else if (type == DType::i8) {
    constexpr float kLimit = 127;
    const Vec largest = largest_magnitude(from, count), factor = quantising_factor(largest, kLimit);
    convert_run<float, int8_t>(from, count, to, [&factor](const float* x, int8_t* y) HWY_ATTR {
      hn::StoreU(hn::DemoteTo(kBytes, hn::NearestInt(hn::LoadU(kFloats, x) * factor)), kBytes, y);
    });
    return hn::GetLane(largest) / kLimit;
  } else {
    require_dtype(type, DType::f32);
    std::copy_n(from, count, static_cast<float*>(to));
  }
  return 1;
}

template <class Bits>
bool no_exponent_is_full(const void* values, int64_t count, Bits exponent) {
  Bits largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    Bits bits = 0;
    std::memcpy(&bits, static_cast<const char*>(values) + i * sizeof bits, sizeof bits);
    largest = std::max<Bits>(largest, bits & exponent);
  }
  return largest != exponent;
}

bool target_all_finite(const void* values, DType type, int64_t count) {
  if (type == DType::bf16) return no_exponent_is_full<uint16_t>(values, count, 0x7F80);
  if (type == DType::f16) return no_exponent_is_full<uint16_t>(values, count, 0x7C00);
  require_dtype(type, DType::f32);
  return no_exponent_is_full<uint32_t>(values, count, 0x7F800000);
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(target_widen);
HWY_EXPORT(target_narrow);
HWY_EXPORT(target_all_finite);
HWY_EXPORT(target_has_bf16);

void widen(const void* from, DType type, float scale, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(target_widen)(from, type, scale, count, to);
}

float narrow(const float* from, int64_t count, DType type, void* to) {
  return HWY_DYNAMIC_DISPATCH(target_narrow)(from, count, type, to);
}

bool all_finite(const void* values, DType type, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(target_all_finite)(values, type, count);
}

bool has_bf16_instructions() { return HWY_DYNAMIC_DISPATCH(target_has_bf16)(); }

}  // namespace ds::kernels::cpu
#endif
