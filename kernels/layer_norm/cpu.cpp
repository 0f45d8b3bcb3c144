#include <cmath>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/layer_norm/composed.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/layer_norm/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float mean_of(Vec sums, int64_t count) {
  return hn::GetLane(hn::SumOfLanes(kFloats, sums)) / static_cast<float>(count);
}

void normalize_rows(const LayerNormForward& a, Range rows) {
  const int64_t width = a.x.cols;
  const float *weight = a.weight.as<float>(), *bias = a.bias.as<float>();
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const float* x = matrix_of(a.x).row(r);
    const float* residual = a.residual.given() ? matrix_of(a.residual).row(r) : nullptr;
    float* y = matrix_of(a.y).row(r);
    float* work = a.normalized.given() ? matrix_of(a.normalized).row(r) : y;
    Vec sums = splat(0), squares = splat(0);
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec value = residual != nullptr ? at.load(x) + at.load(residual) : at.load(x);
      at.store(value, work);
      sums += value;
    }
    const float mean = mean_of(sums, width);
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec centred = at.load(work, mean) - splat(mean);
      squares = hn::MulAdd(centred, centred, squares);
    }
    const float inverse_deviation = 1 / std::sqrt(mean_of(squares, width) + kLayerNormEpsilon);
    if (a.normalized.given()) a.inverse_deviation.as<float>()[r] = inverse_deviation;
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec normalized = (at.load(work) - splat(mean)) * splat(inverse_deviation);
      at.store(normalized, work);
      at.store(hn::MulAdd(normalized, at.load(weight), at.load(bias)), y);
    }
  }
}

// `sums` holds the terms of dweight and then those of dbias.
void normalize_gradient_rows(const LayerNormBackward& a, Range rows, double* sums) {
  const int64_t width = a.dy.cols;
  const float* weight = a.weight.as<float>();
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const float *normalized = matrix_of(a.normalized).row(r), *dy = matrix_of(a.dy).row(r);
    float* ds = matrix_of(a.ds).row(r);
    Vec plain = splat(0), along = splat(0);
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec g = at.load(dy) * at.load(weight);
      plain += g;
      along = hn::MulAdd(g, at.load(normalized), along);
    }
    plain = splat(mean_of(plain, width));
    along = splat(mean_of(along, width));
    const Vec inverse_deviation = splat(a.inverse_deviation.as<float>()[r]);
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec centred = at.load(dy) * at.load(weight) - plain;
      const Vec gradient = hn::NegMulAdd(at.load(normalized), along, centred) * inverse_deviation;
      at.store(a.adds_to_ds ? at.load(ds) + gradient : gradient, ds);
    }
    for (int64_t k = 0; k < width; ++k) {
      sums[k] += dy[k] * normalized[k];
      sums[width + k] += dy[k];
    }
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(normalize_rows);
HWY_EXPORT(normalize_gradient_rows);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const LayerNormForward& a) {
  run_composed(stream, a, [&](const LayerNormForward& bare) {
    stream.parallel_ranges(a.x.rows, a.x.cols, [&](Range rows) { HWY_DYNAMIC_DISPATCH(normalize_rows)(bare, rows); });
  });
}

void run(CpuStream& stream, const LayerNormBackward& a) {
  const int64_t width = a.dy.cols;
  const Buffer memory = stream.allocate_array<double>(2 * width);
  double* sums = memory.as<double>();
  run_composed(stream, a, [&](const LayerNormBackward& bare) {
    sum_rows(stream, a.dy.rows, width, sums, 2 * width, [&](Range rows, double* partial) {
      HWY_DYNAMIC_DISPATCH(normalize_gradient_rows)(bare, rows, partial);
    });
  });
  float *dweight = a.dweight.as<float>(), *dbias = a.dbias.as<float>();
  for (int64_t k = 0; k < width; ++k) {
    dweight[k] += static_cast<float>(sums[k]);
    dbias[k] += static_cast<float>(sums[width + k]);
  }
}

}  // namespace ds::kernels
#endif
