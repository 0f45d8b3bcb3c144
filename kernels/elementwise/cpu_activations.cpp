#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/lstm_cell.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/cpu_activations.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

void tanh_range(Range part, const float* x, float* y) {
  for (Cursor at(part.begin, part.end); at.more(); at.advance()) at.store(tanh(at.load(x)), y);
}

void tanh_gradient_range(Range part, const float* y, const float* dy, float* dx) {
  for (Cursor at(part.begin, part.end); at.more(); at.advance()) at.store(at.load(dy) * tanh_slope(at.load(y)), dx);
}

struct LstmStep {
  HWY_INLINE LstmStep(const Cursor& at, int64_t hidden, const float* gates, const float* cell)
      : i(sigmoid(at.load(gates))),
        f(sigmoid(at.load(gates + hidden))),
        g(tanh(at.load(gates + 2 * hidden))),
        o(sigmoid(at.load(gates + 3 * hidden))),
        c(hn::MulAdd(f, at.load(cell), i * g)),
        squashed(tanh(c)) {}

  Vec i, f, g, o, c, squashed;
};

void lstm_row(int64_t hidden, const float* gates, const float* cell, float* y) {
  for (Cursor at(0, hidden); at.more(); at.advance()) {
    const LstmStep s(at, hidden, gates, cell);
    at.store(s.o * s.squashed, y);
    at.store(s.c, y + hidden);
  }
}

void lstm_gradient_row(int64_t hidden, const float* gates, const float* cell, const float* dy, float* dgates,
                       float* dcell) {
  for (Cursor at(0, hidden); at.more(); at.advance()) {
    const LstmStep s(at, hidden, gates, cell);
    const Vec dh = at.load(dy), dc = hn::MulAdd(dh * s.o, tanh_slope(s.squashed), at.load(dy + hidden));
    at.store(dc * s.g * sigmoid_slope(s.i), dgates);
    at.store(dc * at.load(cell) * sigmoid_slope(s.f), dgates + hidden);
    at.store(dc * s.i * tanh_slope(s.g), dgates + 2 * hidden);
    at.store(dh * s.squashed * sigmoid_slope(s.o), dgates + 3 * hidden);
    at.store(dc * s.f, dcell);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(tanh_range);
HWY_EXPORT(tanh_gradient_range);
HWY_EXPORT(lstm_row);
HWY_EXPORT(lstm_gradient_row);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const TanhForward& a) {
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) {
    HWY_DYNAMIC_DISPATCH(tanh_range)(part, a.x.as<float>(), a.y.as<float>());
  });
}

void run(CpuStream& stream, const TanhBackward& a) {
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) {
    HWY_DYNAMIC_DISPATCH(tanh_gradient_range)(part, a.y.as<float>(), a.dy.as<float>(), a.dx.as<float>());
  });
}

void run(CpuStream& stream, const LstmCellForward& a) {
  const ConstMatrix gates = matrix_of(a.gates), cell = matrix_of(a.cell);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(gates.rows, gates.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      HWY_DYNAMIC_DISPATCH(lstm_row)(cell.cols, gates.row(r), cell.row(r), y.row(r));
    }
  });
}

void run(CpuStream& stream, const LstmCellBackward& a) {
  const ConstMatrix gates = matrix_of(a.gates), cell = matrix_of(a.cell), dy = matrix_of(a.dy);
  const Matrix dgates = matrix_of(a.dgates), dcell = matrix_of(a.dcell);
  stream.parallel_ranges(gates.rows, gates.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      HWY_DYNAMIC_DISPATCH(lstm_gradient_row)
      (cell.cols, gates.row(r), cell.row(r), dy.row(r), dgates.row(r), dcell.row(r));
    }
  });
}

}  // namespace ds::kernels
#endif
