#include <cmath>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/log_softmax/log_softmax.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/log_softmax/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

void log_softmax_row(int64_t size, const float* x, float* y) {
  Vec largest = splat(kImpossible);
  for (Cursor at(0, size); at.more(); at.advance()) largest = hn::Max(largest, at.load(x, kImpossible));
  largest = hn::MaxOfLanes(kFloats, largest);
  Vec sum = splat(0);  // a NaN that the maximum dropped shows here
  for (Cursor at(0, size); at.more(); at.advance()) sum += exp(at.load(x, kImpossible) - largest);
  const Vec log_sum = splat(std::log(hn::GetLane(hn::SumOfLanes(kFloats, sum))));
  for (Cursor at(0, size); at.more(); at.advance()) at.store(at.load(x) - largest - log_sum, y);
}

void log_softmax_gradient_row(int64_t size, const float* y, const float* dy, float* dx) {
  Vec sum = splat(0);
  for (Cursor at(0, size); at.more(); at.advance()) sum += at.load(dy);
  sum = hn::SumOfLanes(kFloats, sum);
  for (Cursor at(0, size); at.more(); at.advance()) at.store(hn::NegMulAdd(exp(at.load(y)), sum, at.load(dy)), dx);
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(log_softmax_row);
HWY_EXPORT(log_softmax_gradient_row);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const LogSoftmaxForward& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(x.rows, x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) HWY_DYNAMIC_DISPATCH(log_softmax_row)(x.cols, x.row(r), y.row(r));
  });
}

void run(CpuStream& stream, const LogSoftmaxBackward& a) {
  const ConstMatrix y = matrix_of(a.y), dy = matrix_of(a.dy);
  const Matrix dx = matrix_of(a.dx);
  stream.parallel_ranges(y.rows, y.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      HWY_DYNAMIC_DISPATCH(log_softmax_gradient_row)(y.cols, y.row(r), dy.row(r), dx.row(r));
    }
  });
}

}  // namespace ds::kernels
#endif
