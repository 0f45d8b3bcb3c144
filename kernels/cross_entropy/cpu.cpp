#include <cmath>
#include <numeric>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/cross_entropy/cross_entropy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cross_entropy/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float sum_of(Vec lanes) { return hn::GetLane(hn::SumOfLanes(kFloats, lanes)); }

void loss_of_row(const CrossEntropyForward& a, int64_t row) {
  const SoftTargets& targets = a.targets;
  const float *x = matrix_of(a.x).row(row), *spread = targets.spread.as<float>();
  Vec largest = splat(kImpossible), sum = splat(0), weighted = splat(0);
  for (Cursor at(0, a.x.cols); at.more(); at.advance()) largest = hn::Max(largest, at.load(x, kImpossible));
  largest = hn::MaxOfLanes(kFloats, largest);
  for (Cursor at(0, a.x.cols); at.more(); at.advance()) {
    sum += exp(at.load(x, kImpossible) - largest);
    if (spread != nullptr) weighted = hn::MulAdd(at.load(spread), at.load(x) - largest, weighted);
  }
  const float shift = hn::GetLane(largest), log_sum = std::log(sum_of(sum));
  a.loss.as<float>()[row] =
      targets.total * log_sum - targets.gold * (x[targets.labels[row]] - shift) - sum_of(weighted);
  a.log_sums.as<float>()[row] = shift + log_sum;
}

void gradient_of_row(const CrossEntropyBackward& a, int64_t row) {
  const SoftTargets& targets = a.targets;
  const float *x = matrix_of(a.x).row(row), *spread = targets.spread.as<float>();
  float* dx = matrix_of(a.dx).row(row);
  const float dloss = a.dloss.as<float>()[row];
  const Vec log_sum = splat(a.log_sums.as<float>()[row]), total = splat(targets.total);
  for (Cursor at(0, a.x.cols); at.more(); at.advance()) {
    const Vec predicted = total * exp(at.load(x) - log_sum);
    at.store((spread != nullptr ? predicted - at.load(spread) : predicted) * splat(dloss), dx);
  }
  dx[targets.labels[row]] -= targets.gold * dloss;
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(loss_of_row);
HWY_EXPORT(gradient_of_row);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const CrossEntropyForward& a) {
  stream.parallel_ranges(a.x.rows, a.x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) HWY_DYNAMIC_DISPATCH(loss_of_row)(a, r);
  });
}

void run(CpuStream& stream, const CrossEntropyBackward& a) {
  stream.parallel_ranges(a.x.rows, a.x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) HWY_DYNAMIC_DISPATCH(gradient_of_row)(a, r);
  });
}

void run(CpuStream& stream, const FindHits& a) {
  const ConstMatrix x = matrix_of(a.x);
  stream.parallel_ranges(x.rows, x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      int k = 0;
      while (k < x.cols && !spoils_hit(x.row(r), k, a.labels[r])) ++k;
      a.hits.as<float>()[r] = k == x.cols ? 1.0F : 0.0F;
    }
  });
}

void run(CpuStream& /*stream*/, const SumSequences& a) {
  const float* x = a.x.as<float>();
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    a.sums.as<float>()[s] =
        static_cast<float>(std::accumulate(x + a.layout.offset(s), x + a.layout.offset(s + 1), 0.0));
  }
}

}  // namespace ds::kernels
#endif
