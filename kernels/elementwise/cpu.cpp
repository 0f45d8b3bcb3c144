// Memory bounds these loops, so the compiler's baseline vectors are enough.
#include <algorithm>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/elementwise/elementwise.h"

namespace ds::kernels {

using cpu::Range;

void run(CpuStream& stream, const Fill& a) {
  float* y = a.y.as<float>();
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) { std::fill(y + part.begin, y + part.end, a.value); });
}

void run(CpuStream& stream, const Accumulate& a) {
  const float* x = a.x.as<float>();
  float* y = a.y.as<float>();
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) {
    for (int64_t i = part.begin; i < part.end; ++i) y[i] += x[i];
  });
}

void run(CpuStream& stream, const HardtanhForward& a) {
  const float* x = a.x.as<float>();
  float* y = a.y.as<float>();
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) {
    const float low = a.low, high = a.high;
    for (int64_t i = part.begin; i < part.end; ++i) {
      const float raised = x[i] < low ? low : x[i];
      y[i] = raised > high ? high : raised;
    }
  });
}

void run(CpuStream& stream, const HardtanhBackward& a) {
  const float* y = a.y.as<float>();
  const float* dy = a.dy.as<float>();
  float* dx = a.dx.as<float>();
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) {
    const float low = a.low, high = a.high;
    for (int64_t i = part.begin; i < part.end; ++i) {
      const float gradient = dy[i];
      dx[i] = y[i] > low && y[i] < high ? gradient : 0.0F;
    }
  });
}

}  // namespace ds::kernels
