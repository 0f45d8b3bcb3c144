#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/gelu/gelu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gelu/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec bell_curve(Vec x) { return exp(x * x * splat(-0.5F)); }

// Phi(x) from its bell_curve(), by formula 7.1.26 of Abramowitz and Stegun. The error is about that of rounding to f32.
HWY_INLINE Vec normal_distribution(Vec x, Vec bell) {
  const Vec t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.3275911F * kRootOfHalf), splat(1));
  Vec series = splat(1.061405429F / 2);
  for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::MulAdd(series, t, splat(term / 2));
  }
  const Vec tail = series * t * bell;
  return hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

void gelu_range(Range part, const float* x, float* y) {
  for (Cursor at(part.begin, part.end); at.more(); at.advance()) {
    const Vec value = at.load(x);
    at.store(value * normal_distribution(value, bell_curve(value)), y);
  }
}

void gelu_gradient_range(Range part, const float* x, float* gradient) {
  for (Cursor at(part.begin, part.end); at.more(); at.advance()) {
    const Vec value = at.load(x), bell = bell_curve(value);
    const Vec slope = hn::MulAdd(value * splat(kNormalDensityAtZero), bell, normal_distribution(value, bell));
    at.store(at.load(gradient) * slope, gradient);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(gelu_range);
HWY_EXPORT(gelu_gradient_range);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const GeluForward& a) {
  stream.parallel_ranges(a.x.size(), 1, [&](Range part) {
    HWY_DYNAMIC_DISPATCH(gelu_range)(part, a.x.as<float>(), a.y.as<float>());
  });
}

void run(CpuStream& stream, const GeluBackward& a) {
  stream.parallel_ranges(a.x.size(), 1, [&](Range part) {
    HWY_DYNAMIC_DISPATCH(gelu_gradient_range)(part, a.x.as<float>(), a.gradient.as<float>());
  });
}

}  // namespace ds::kernels
#endif
