#include "kernels/base/cpu/convert.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/convert.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/rotation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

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
      hn::StoreU(hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(kInt8s, x))) * splat(scale), kFloats, y);
    });
    rotate</*kBack=*/true>(to, count, to);
  } else {
    require_dtype(type, DType::f32);
    std::copy_n(static_cast<const float*>(from), count, to);
  }
}

float target_narrow(const float* from, int64_t count, DType type, void* to) {
  if (type == DType::bf16) {
    convert_run<float, int16_t>(from, count, to, [](const float* x, int16_t* y) HWY_ATTR {
      hn::StoreU(to_bf16(hn::LoadU(kFloats, x)), kShorts, y);
    });
  } else if (type == DType::f16) {
    convert_run<float, hwy::float16_t>(from, count, to, [](const float* x, hwy::float16_t* y) HWY_ATTR {
      hn::StoreU(hn::DemoteTo(kHalves, hn::LoadU(kFloats, x)), kHalves, y);
    });
  } else if (type == DType::i8) {
    int8_t integers[kLongestScaledBlock];
    const float scale = quantise_block(from, count, kLargestInt8,
                                       [&](int64_t first, Ints some) HWY_ATTR { store_int8(some, integers + first); });
    std::memcpy(to, integers, count);
    return scale;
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

void widen(const void* from, DType type, float scale, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(target_widen)(from, type, scale, count, to);
}

float narrow(const float* from, int64_t count, DType type, void* to) {
  return HWY_DYNAMIC_DISPATCH(target_narrow)(from, count, type, to);
}

void convert_floats(const void* from, DType from_type, int64_t count, void* to, DType to_type) {
  if (from_type == to_type) {
    std::memcpy(to, from, count * size_of(to_type));
  } else if (from_type == DType::f32) {
    narrow(static_cast<const float*>(from), count, to_type, to);
  } else {
    require_dtype(to_type, DType::f32);
    widen(from, from_type, 1, count, static_cast<float*>(to));
  }
}

bool all_finite(const void* values, DType type, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(target_all_finite)(values, type, count);
}

}  // namespace ds::kernels::cpu
#endif
