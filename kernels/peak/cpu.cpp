#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/peak/peak.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/peak/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

void multiply_add_unit(const MultiplyAddRounds& a, float* x) {
  constexpr int kChains = kLanes == 8 ? 12 : 24;  // enough to hide the latency, and still in registers
  const Vec factor = splat(a.factor), term = splat(a.term);
  for (const float* const end = x + kPeakUnit; x != end; x += kChains * kLanes) {
    Vec chains[kChains];
    for (int c = 0; c < kChains; ++c) chains[c] = hn::LoadU(kFloats, x + c * kLanes);
    for (int32_t round = a.rounds; round > 0; --round) {
#pragma GCC unroll 24
      for (Vec& chain : chains) chain = hn::MulAdd(chain, factor, term);
    }
    for (int c = 0; c < kChains; ++c) hn::StoreU(chains[c], kFloats, x + c * kLanes);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(multiply_add_unit);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const MultiplyAddRounds& a) {
  stream.parallel_for(a.x.size() / kPeakUnit, [&](int64_t unit) {
    HWY_DYNAMIC_DISPATCH(multiply_add_unit)(a, a.x.as<float>() + unit * kPeakUnit);
  });
}

}  // namespace ds::kernels
#endif
