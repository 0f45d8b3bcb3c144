// Features are computed for several frames at once, a frame to each lane of a vector. Lanes never mix, and only exactly
// rounded operations are used, so a frame's bits depend on neither its neighbours nor the processor.
// Highway includes this once for each instruction set, hence the unusual guard.
#if defined(DS_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_LANES_INL_H
#undef DS_LANES_INL_H
#else
#define DS_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace ds::data::HWY_NAMESPACE {

constexpr int kLanes = HWY_TARGET == HWY_AVX3 ? 16 : HWY_TARGET == HWY_AVX2 ? 8 : 4;
// Only code compiled for a vector's instructions knows its alignment, so keep these in hwy::AllocateAligned's memory.
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

inline Lanes sqrt_lanes(Lanes x) {
  Lanes root{};
  for (int lane = 0; lane < kLanes; ++lane) root[lane] = std::sqrt(x[lane]);
  return root;
}

// For positive, normal numbers. With x = m 2^e and m in [sqrt(1/2), sqrt(2)), ln m = 2 atanh((m - 1) / (m + 1)), whose
// series reaches float precision in five terms.
inline Lanes log_lanes(Lanes x) {
  using Bits = int32_t __attribute__((vector_size(sizeof(Lanes))));
  constexpr int kMantissaBits = 23;
  constexpr auto kLowest = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  const Bits shifted = __builtin_bit_cast(Bits, x) - kLowest;
  const Lanes exponent = __builtin_convertvector(shifted >> kMantissaBits, Lanes);
  const auto m = __builtin_bit_cast(Lanes, (shifted & ((1 << kMantissaBits) - 1)) + kLowest);
  const Lanes s = (m - 1.0F) / (m + 1.0F);
  const Lanes s2 = s * s;
  const Lanes series = 2.0F + s2 * (2.0F / 3 + s2 * (2.0F / 5 + s2 * (2.0F / 7 + s2 * (2.0F / 9))));
  return exponent * std::numbers::ln2_v<float> + s * series;
}

}  // namespace ds::data::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
