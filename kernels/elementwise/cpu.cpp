// Memory bounds these loops, so the compiler's baseline vectors are enough.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/positions.h"

namespace ds::kernels {

using cpu::Range;

void run(CpuStream& stream, const Fill& a) {
  float* y = a.y.as<float>();
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) { std::fill(y + part.begin, y + part.end, a.value); });
}

void run(CpuStream& stream, const Convert& a) {
  stream.copy(a.y.as<float>(), a.x.as<float>(), a.y.size() * sizeof(float));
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

void run(CpuStream& stream, const Add& a) {
  const float *left = a.a.as<float>(), *right = a.b.as<float>();
  float* y = a.y.as<float>();
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) {
    for (int64_t i = part.begin; i < part.end; ++i) y[i] = left[i] + right[i];
  });
}

void run(CpuStream& stream, const Affine& a) {
  const float* x = a.x.as<float>();
  float* y = a.y.as<float>();
  stream.parallel_ranges(a.y.size(), 1, [&](Range part) {
    const float scale = a.scale, shift = a.shift;
    for (int64_t i = part.begin; i < part.end; ++i) y[i] = scale * x[i] + shift;
  });
}

// Each position's code is computed once, for all the sequences that reach it.
void run(CpuStream& stream, const AddPositions& a) {
  const cpu::ConstMatrix x = cpu::matrix_of(a.x);
  const cpu::Matrix y = cpu::matrix_of(a.y);
  const int64_t pairs = x.cols / 2;
  const int64_t first_position = a.first_position + (a.later_by.given() ? *a.later_by.as<int32_t>() : 0);
  std::vector<double> rates(pairs);
  for (int64_t i = 0; i < pairs; ++i) rates[i] = position_rate(i, pairs);
  stream.parallel_for_with_scratch(a.layout.longest(), x.cols, [&](int64_t t, float* code) {
    for (int64_t i = 0; i < pairs; ++i) {
      const double angle = static_cast<double>(first_position + t) * rates[i];
      code[2 * i] = static_cast<float>(std::sin(angle));
      code[2 * i + 1] = static_cast<float>(std::cos(angle));
    }
    const float scale = a.scale;
    for (const int32_t sequence : a.layout.longest_first()) {
      if (a.layout.length(sequence) <= t) break;
      const int64_t row = a.layout.offset(sequence) + t;
      for (int64_t k = 0; k < x.cols; ++k) y.row(row)[k] = scale * x.row(row)[k] + code[k];
    }
  });
}

}  // namespace ds::kernels
