#include <algorithm>
#include <numeric>

#include "kernels/attractor_scores/attractor_scores.h"
#include "kernels/base/cpu/cpu_stream.h"

namespace ds::kernels {

using namespace cpu;

namespace {

void add_multiple(float factor, const float* __restrict from, int64_t count, float* __restrict to) {
  for (int64_t j = 0; j < count; ++j) to[j] += factor * from[j];
}

}  // namespace

void run(CpuStream& stream, const AttractorScoresForward& a) {
  const ConstMatrix x = matrix_of(a.x), attractors = matrix_of(a.attractors);
  const Matrix y = matrix_of(a.y);
  stream.parallel_for(a.layout.count(), [&](int64_t s) {
    for (int64_t t = a.layout.offsets()[s]; t < a.layout.offsets()[s + 1]; ++t) {
      for (int64_t k = 0; k < y.cols; ++k)
        y.row(t)[k] = std::transform_reduce(x.row(t), x.row(t) + x.cols, attractors.row(s) + k * x.cols, 0.0F);
    }
  });
}

void run(CpuStream& stream, const AttractorScoresBackward& a) {
  const ConstMatrix x = matrix_of(a.x), attractors = matrix_of(a.attractors), dy = matrix_of(a.dy);
  const Matrix dx = matrix_of(a.dx), dattractors = matrix_of(a.dattractors);
  stream.parallel_for(a.layout.count(), [&](int64_t s) {
    std::fill_n(dattractors.row(s), dattractors.cols, 0.0F);
    for (int64_t t = a.layout.offsets()[s]; t < a.layout.offsets()[s + 1]; ++t) {
      std::fill_n(dx.row(t), x.cols, 0.0F);
      for (int64_t k = 0; k < dy.cols; ++k) {
        add_multiple(dy.row(t)[k], attractors.row(s) + k * x.cols, x.cols, dx.row(t));
        add_multiple(dy.row(t)[k], x.row(t), x.cols, dattractors.row(s) + k * x.cols);
      }
    }
  });
}

}  // namespace ds::kernels
