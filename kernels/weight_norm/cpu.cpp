#include <cmath>

#include "kernels/base/cpu/row_sums.h"
#include "kernels/weight_norm/weight_norm.h"

namespace ds::kernels {
namespace {

using namespace cpu;

// The dot product of each column of a with that of b, in f64.
Buffer column_dots(CpuStream& stream, ConstMatrix a, ConstMatrix b) {
  Buffer dots = stream.allocate_array<double>(a.cols);
  sum_rows(stream, a.rows, a.cols, dots.as<double>(), a.cols, [&](Range rows, double* partial) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t k = 0; k < a.cols; ++k) partial[k] += a.row(r)[k] * b.row(r)[k];
    }
  });
  return dots;
}

}  // namespace

void run(CpuStream& stream, const WeightNormForward& a) {
  const ConstMatrix v = matrix_of(a.v);
  const Matrix w = matrix_of(a.w);
  const Buffer squares = column_dots(stream, v, v), memory = stream.allocate_array<float>(v.cols);
  float *norms = a.norms.as<float>(), *scales = memory.as<float>();
  for (int64_t k = 0; k < v.cols; ++k) {
    norms[k] = static_cast<float>(std::sqrt(squares.as<double>()[k]));
    scales[k] = a.g.as<float>()[k] / norms[k];
  }
  stream.parallel_ranges(v.rows, v.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t k = 0; k < v.cols; ++k) w.row(r)[k] = v.row(r)[k] * scales[k];
    }
  });
}

void run(CpuStream& stream, const WeightNormBackward& a) {
  const ConstMatrix v = matrix_of(a.v), dw = matrix_of(a.dw);
  const Matrix dv = matrix_of(a.dv);
  const Buffer dots = column_dots(stream, v, dw), memory = stream.allocate_array<float>(v.cols);
  const float *g = a.g.as<float>(), *norms = a.norms.as<float>();
  float* share_of_v = memory.as<float>();
  for (int64_t k = 0; k < v.cols; ++k) {
    const auto along = static_cast<float>(dots.as<double>()[k] / norms[k]);
    a.dg.as<float>()[k] += along;
    share_of_v[k] = along / norms[k];
  }
  stream.parallel_ranges(v.rows, v.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t k = 0; k < v.cols; ++k)
        dv.row(r)[k] += (dw.row(r)[k] - v.row(r)[k] * share_of_v[k]) * (g[k] / norms[k]);
    }
  });
}

}  // namespace ds::kernels
