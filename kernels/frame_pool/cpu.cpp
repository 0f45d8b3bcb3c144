#include <algorithm>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/sequence_of.h"
#include "kernels/frame_pool/frame_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/frame_pool/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

void take_frame_maxima(const FrameMaxForward& a, Range rows) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const int32_t s = sequence_of(a.y_layout, r);
    const int64_t first = a.x_layout.offset(s) + (r - a.y_layout.offset(s)) * a.size;
    for (Cursor at(0, x.cols); at.more(); at.advance()) {
      Vec best = a.of_magnitudes ? hn::Abs(at.load(x.row(first))) : at.load(x.row(first));
      for (int32_t k = 1; k < a.size; ++k) {
        const Vec value = a.of_magnitudes ? hn::Abs(at.load(x.row(first + k))) : at.load(x.row(first + k));
        best = hn::IfThenElse(hn::Or(value <= best, hn::IsNaN(best)), best, value);
      }
      at.store(best, y.row(r));
    }
  }
}

void take_frame_moments(const FrameMoments& a, Range sequences) {
  const ConstMatrix x = matrix_of(a.x);
  for (auto s = static_cast<int32_t>(sequences.begin); s < sequences.end; ++s) {
    const int32_t first = a.layout.offset(s), frames = a.layout.length(s);
    float* y = matrix_of(a.y).row(s);
    for (Cursor at(0, x.cols); at.more(); at.advance()) {
      Vec sum = splat(0), squares = splat(0);
      for (int32_t t = 0; t < frames; ++t) sum = sum + at.load(x.row(first + t));
      const Vec mean = sum / splat(static_cast<float>(std::max(frames, 1)));
      at.store(mean, y);
      if (a.y.cols == x.cols) continue;
      for (int32_t t = 0; t < frames; ++t) {
        const Vec difference = at.load(x.row(first + t)) - mean;
        squares = squares + difference * difference;
      }
      at.store(hn::Sqrt(squares / splat(static_cast<float>(std::max(frames - 1, 1)))), y + x.cols);
    }
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(take_frame_maxima);
HWY_EXPORT(take_frame_moments);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const FrameMaxForward& a) {
  stream.parallel_ranges(a.y.rows, a.size * a.x.cols, [&](Range rows) {
    HWY_DYNAMIC_DISPATCH(take_frame_maxima)(a, rows);
  });
}

void run(CpuStream& stream, const FrameMaxBackward& a) {
  const ConstMatrix x = matrix_of(a.x), dy = matrix_of(a.dy);
  const Matrix dx = matrix_of(a.dx);
  stream.zero(a.dx.data, a.dx.size() * sizeof(float));
  stream.parallel_ranges(dy.rows, a.size * x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const int32_t s = sequence_of(a.y_layout, r);
      const int64_t first = a.x_layout.offset(s) + (r - a.y_layout.offset(s)) * a.size;
      for (int64_t c = 0; c < x.cols; ++c) {
        const int64_t winner =
            first + winning_frame([&](int32_t k) { return x.row(first + k)[c]; }, a.size, a.of_magnitudes);
        dx.row(winner)[c] = winners_gradient(x.row(winner)[c], dy.row(r)[c], a.of_magnitudes);
      }
    }
  });
}

void run(CpuStream& stream, const FrameMoments& a) {
  stream.parallel_ranges(a.layout.count(), a.layout.longest() * a.x.cols, [&](Range sequences) {
    HWY_DYNAMIC_DISPATCH(take_frame_moments)(a, sequences);
  });
}

}  // namespace ds::kernels
#endif
