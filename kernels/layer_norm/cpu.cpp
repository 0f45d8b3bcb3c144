#include <cmath>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/epilogue/cpu_parts.h"
#include "kernels/layer_norm/layer_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/layer_norm/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float mean_of(Vec sums, int64_t count) {
  return hn::GetLane(hn::SumOfLanes(kFloats, sums)) / static_cast<float>(count);
}

// `a` has no rule. `work` holds a row.
void normalize_rows(const LayerNormForward& a, Range rows, float* work) {
  const int64_t width = a.x.cols;
  const float *weight = a.weight.as<float>(), *bias = a.bias.as<float>();
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const FloatsIn x(a.x, r * width), residual(a.residual, r * width);
    const FloatsOut y(a.y, r * width), kept(a.normalized, r * width);
    Vec sums = splat(0), squares = splat(0);
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec value = residual ? load(at, x) + load(at, residual) : load(at, x);
      at.store(value, work);
      sums += value;
    }
    const float mean = mean_of(sums, width);
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec centred = at.load(work, mean) - splat(mean);
      squares = hn::MulAdd(centred, centred, squares);
    }
    const float inverse_deviation = 1 / std::sqrt(mean_of(squares, width) + kLayerNormEpsilon);
    if (kept) a.inverse_deviation.as<float>()[r] = inverse_deviation;
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec normalized = (at.load(work) - splat(mean)) * splat(inverse_deviation);
      if (kept) store(at, normalized, kept);
      store(at, hn::MulAdd(normalized, at.load(weight), at.load(bias)), y);
    }
  }
}

// For a few rows. `sums` holds the terms of dweight and then those of dbias.
void normalize_gradient_rows(const LayerNormBackward& a, Range rows, double* sums) {
  const int64_t width = a.dy.cols;
  const float* weight = a.weight.as<float>();
  for (Cursor at(0, width); at.more(); at.advance()) {
    Vec dweight = splat(0), dbias = splat(0);
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Vec dy = load(at, FloatsIn(a.dy, r * width));
      dweight = hn::MulAdd(dy, load(at, FloatsIn(a.normalized, r * width)), dweight);
      dbias += dy;
    }
    add_to_doubles(at, dweight, sums);
    add_to_doubles(at, dbias, sums + width);
  }
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const FloatsIn normalized(a.normalized, r * width), dy(a.dy, r * width);
    const FloatsOut ds(a.ds, r * width);
    Vec plain = splat(0), along = splat(0);
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec g = load(at, dy) * at.load(weight);
      plain += g;
      along = hn::MulAdd(g, load(at, normalized), along);
    }
    plain = splat(mean_of(plain, width));
    along = splat(mean_of(along, width));
    const Vec inverse_deviation = splat(a.inverse_deviation.as<float>()[r]);
    for (Cursor at(0, width); at.more(); at.advance()) {
      const Vec centred = load(at, dy) * at.load(weight) - plain;
      const Vec gradient = hn::NegMulAdd(load(at, normalized), along, centred) * inverse_deviation;
      store(at, a.adds_to_ds ? load(at, ds) + gradient : gradient, ds);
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

// The steps before the norm run in its own task, a few rows at a time.
void run(CpuStream& stream, const LayerNormForward& a) {
  const int64_t width = a.x.cols;
  const bool has_steps = !a.rule.does_nothing() || a.s.given();
  const bool borrows_y = !is_narrow(a.y.dtype);
  const Buffer memory = stream.allocate_array<float>(has_steps && !a.s.given() && !borrows_y ? a.x.size() : 0);
  const Out sum = a.s.given() ? a.s : borrows_y ? a.y : Out{memory.data(), DType::f32, a.x.rows, width};
  const EpilogueForward steps{.rule = a.rule, .x = a.x, .residual = a.residual, .y = sum};
  LayerNormForward bare = a;
  if (has_steps) {
    bare.x = steps.y;
    bare.residual = {};
  }
  const Split tasks = Split::at_most({0, a.x.rows}, ceil_div(CpuStream::kTaskElements, std::max<int64_t>(width, 1)));
  stream.parallel_for_with_scratch(tasks.count(), width, [&](int64_t task, float* work) {
    if (has_steps) apply_epilogue(steps, tasks[task], {0, width});
    HWY_DYNAMIC_DISPATCH(normalize_rows)(bare, tasks[task], work);
  });
}

void run(CpuStream& stream, const LayerNormBackward& a) {
  const int64_t width = a.dy.cols;
  const bool has_steps = a.dx.given() && (a.ds.given() || !a.rule.does_nothing());
  LayerNormBackward bare = a;
  if (!a.ds.given()) bare.ds = a.dx;
  const EpilogueBackward steps{.rule = a.rule, .dy = bare.ds, .du = a.dx};
  const Buffer memory = stream.allocate_array<double>(3 * width);
  double* sums = memory.as<double>();
  sum_rows(stream, a.dy.rows, width, sums, 3 * width, [&](Range rows, double* partial) {
    for (int64_t first = rows.begin; first < rows.end; first += kRowsInCache) {
      const Range few = Range{first, first + kRowsInCache} & rows;
      HWY_DYNAMIC_DISPATCH(normalize_gradient_rows)(bare, few, partial);
      if (has_steps) apply_epilogue_gradient(steps, few);
      if (a.dx_sums.given()) add_rows_to_sums(In(a.dx), few, partial + 2 * width);
    }
  });
  float *dweight = a.dweight.as<float>(), *dbias = a.dbias.as<float>();
  for (int64_t k = 0; k < width; ++k) {
    dweight[k] += static_cast<float>(sums[k]);
    dbias[k] += static_cast<float>(sums[width + k]);
    if (a.dx_sums.given()) a.dx_sums.as<float>()[k] += static_cast<float>(sums[2 * width + k]);
  }
}

}  // namespace ds::kernels
#endif
