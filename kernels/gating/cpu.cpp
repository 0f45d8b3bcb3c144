#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/gating/gating.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gating/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

void gate_range(Range part, const float* values, const float* gates, float* y) {
  for (Cursor at(part.begin, part.end); at.more(); at.advance()) at.store(at.load(values) * sigmoid(at.load(gates)), y);
}

void glu_gradient_row(int64_t width, const float* x, const float* dy, float* dx) {
  for (Cursor at(0, width); at.more(); at.advance()) {
    const Vec gate = sigmoid(at.load(x + width)), passed = at.load(dy) * gate;
    at.store(passed, dx);
    at.store(passed * at.load(x) * (splat(1) - gate), dx + width);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(gate_range);
HWY_EXPORT(glu_gradient_row);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const GluForward& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(x.rows, x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      HWY_DYNAMIC_DISPATCH(gate_range)(Range{0, y.cols}, x.row(r), x.row(r) + y.cols, y.row(r));
    }
  });
}

void run(CpuStream& stream, const GluBackward& a) {
  const ConstMatrix x = matrix_of(a.x), dy = matrix_of(a.dy);
  const Matrix dx = matrix_of(a.dx);
  stream.parallel_ranges(x.rows, x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      HWY_DYNAMIC_DISPATCH(glu_gradient_row)(dy.cols, x.row(r), dy.row(r), dx.row(r));
    }
  });
}

}  // namespace ds::kernels
#endif
