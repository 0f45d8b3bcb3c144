// Runs of f32 or bf16, read and written as vectors of f32. Highway includes this once for each instruction set, hence
// the unusual guard.
#if defined(DS_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_FLOATS_INL_H
#undef DS_FLOATS_INL_H
#else
#define DS_FLOATS_INL_H
#endif

#include <type_traits>

#include "kernels/base/cpu/integers-inl.h"
#include "kernels/base/view.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {

// The elements of a view from some one on. It is false if the view was left out.
template <class Void>
struct Floats {
  Void* data;
  bool narrow;

  template <class Other>
  HWY_INLINE Floats(const View<Other>& view, int64_t first) : data(view.data), narrow(view.dtype == DType::bf16) {
    if (!narrow && view.dtype != DType::f32) require_dtype(view.dtype, DType::f32);
    using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
    if (data != nullptr) data = static_cast<Byte*>(data) + first * (narrow ? 2 : 4);
  }
  HWY_INLINE explicit Floats(const float* values) : data(values), narrow(false) {}
  HWY_INLINE explicit operator bool() const { return data != nullptr; }
};
using FloatsIn = Floats<const void>;
using FloatsOut = Floats<void>;

template <class Void>
HWY_INLINE Vec load(const Cursor& at, Floats<Void> x) {
  if (!x.narrow) return at.load(static_cast<const float*>(x.data));
  const int16_t* from = static_cast<const int16_t*>(x.data) + at.index();
  const auto widened = [](const int16_t* values) HWY_ATTR {
    return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kInts, hn::LoadU(kShorts, values))));
  };
  if (HWY_LIKELY(at.left() >= kLanes)) return widened(from);
  int16_t rest[kLanes];
  for (int i = 0; i < kLanes; ++i) rest[i] = i < at.left() ? from[i] : int16_t{0};
  return widened(rest);
}

HWY_INLINE void store(const Cursor& at, Vec value, FloatsOut y) {
  if (!y.narrow) return at.store(value, static_cast<float*>(y.data));
  int16_t* to = static_cast<int16_t*>(y.data) + at.index();
  if (HWY_LIKELY(at.left() >= kLanes)) return hn::StoreU(to_bf16(value), kShorts, to);
  int16_t rest[kLanes];
  hn::StoreU(to_bf16(value), kShorts, rest);
  for (int i = 0; i < kLanes; ++i) {
    if (i < at.left()) to[i] = rest[i];
  }
}

HWY_INLINE void add_to_doubles(const Cursor& at, Vec value, double* sums) {
  float lanes[kLanes];
  hn::StoreU(value, kFloats, lanes);
  double* to = sums + at.index();
  if (HWY_LIKELY(at.left() >= kLanes)) {
    for (int i = 0; i < kLanes; ++i) to[i] += lanes[i];
    return;
  }
  for (int i = 0; i < kLanes; ++i) {
    if (i < at.left()) to[i] += lanes[i];
  }
}

}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
