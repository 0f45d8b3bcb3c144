// The rotation under int8 (docs/reference/files.md). It spreads an outlier over its group, and since it is orthogonal,
// rotating both factors leaves their product as it was. Highway includes this once for each instruction set, hence the
// guard.
#if defined(DS_ROTATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_ROTATION_INL_H
#undef DS_ROTATION_INL_H
#else
#define DS_ROTATION_INL_H
#endif

#include <array>
#include <bit>

#include "kernels/base/cpu/integers-inl.h"
#include "kernels/base/dtype.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {

// The signs keep a constant offset, such as that after a GELU, from gathering in one value.
template <int kSize>
constexpr std::array<float, kSize> rotation_weights() {
  float size = 1;
  for (int n = kSize; n > 1; n /= 4) size *= n == 2 ? 0.70710678F : 0.5F;
  std::array<float, kSize> weights{};
  for (unsigned i = 0; i < kSize; ++i) weights[i] = std::popcount(i & i >> 1) % 2 == 0 ? size : -size;
  return weights;
}

// The fast Walsh-Hadamard transform, first within vectors and then between them.
template <int kSize, bool kBack>
HWY_INLINE void rotate_group(const float* from, float* to) {
  static constexpr std::array<float, kSize> kWeights = rotation_weights<kSize>();
  constexpr int kVectors = kSize / kLanes;
  const auto weights = [](int v) HWY_ATTR { return hn::LoadU(kFloats, kWeights.data() + v * kLanes); };
  Vec x[kVectors];
  DS_UNROLL for (int v = 0; v < kVectors; ++v) {
    x[v] = hn::LoadU(kFloats, from + v * kLanes);
    if constexpr (!kBack) x[v] *= weights(v);
  }
#if HWY_TARGET != HWY_SCALAR
  DS_UNROLL for (int apart = 1; apart < kLanes; apart *= 2) {
    const Ints lanes = hn::Iota(kInts, 0);
    const auto partners = hn::IndicesFromVec(kFloats, lanes ^ ints(apart));
    const Vec signs = hn::IfThenElse(hn::RebindMask(kFloats, hn::TestBit(lanes, ints(apart))), splat(-1), splat(1));
    DS_UNROLL for (Vec& each : x) each = hn::MulAdd(each, signs, hn::TableLookupLanes(each, partners));
  }
#endif
  DS_UNROLL for (int apart = 1; apart < kVectors; apart *= 2) {
    DS_UNROLL for (int pair = 0; pair < kVectors / 2; ++pair) {
      const int v = pair + pair / apart * apart;
      const Vec sum = x[v] + x[v + apart];
      x[v + apart] = x[v] - x[v + apart];
      x[v] = sum;
    }
  }
  DS_UNROLL for (int v = 0; v < kVectors; ++v) hn::StoreU(kBack ? x[v] * weights(v) : x[v], kFloats, to + v * kLanes);
}

// In groups of 128, and then of 64, 32 and 16 while they fit. The rest stays as it is. `to` may be `from`.
template <bool kBack = false, int kSize = 128>
HWY_INLINE void rotate(const float* from, int64_t count, float* to) {
  for (; count >= kSize; count -= kSize, from += kSize, to += kSize) rotate_group<kSize, kBack>(from, to);
  if constexpr (kSize > 16) {
    if (count > 0) rotate<kBack, kSize / 2>(from, count, to);
  } else {
    for (Cursor at(0, count); at.more(); at.advance()) at.store(at.load(from), to);
  }
}

// x * factor, if that is below 2^22. Adding 1.5 * 2^23 rounds it and leaves it in the low bits.
HWY_INLINE Ints nearest_small_int(Vec x, Vec factor) {
  const Vec shifter = splat(0x1.8p23F);
  return hn::BitCast(kInts, hn::MulAdd(x, factor, shifter)) - hn::BitCast(kInts, shifter);
}

// Rotates up to kLongestScaledBlock values, and scales them to integers up to `limit`. Calls store(first, integers) for
// each vector, of which the last ends in zeros. Returns the scale.
template <class Store>
HWY_INLINE float quantise_block(const float* values, int64_t count, float limit, const Store& store) {
  alignas(64) float rotated[kLongestScaledBlock];
  rotate(values, count, rotated);
  const Vec largest = largest_magnitude(rotated, count), factor = quantising_factor(largest, limit);
  int64_t first = 0;
  for (Cursor at(0, count); at.more(); at.advance(), first += kLanes)
    store(first, nearest_small_int(at.load(rotated), factor));
  return hn::GetLane(largest) / limit;
}

}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
