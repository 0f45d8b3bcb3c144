#include <algorithm>

#include "kernels/base/cpu/row_sums.h"
#include "kernels/lookahead/lookahead.h"

namespace ds::kernels {

using namespace cpu;

namespace {

// The rows of the sequence that holds `row`.
Range sequence_around(const Layout& layout, int64_t row) {
  const auto next = std::upper_bound(layout.offsets().begin(), layout.offsets().end(), row);
  return {*(next - 1), *next};
}

// y[t] = sum over k of weight[:, k] x[t + k * direction], within the sequence.
void filter(CpuStream& stream, const Layout& layout, ConstMatrix x, const float* weight, int64_t context,
            int64_t direction, Matrix y) {
  const Buffer memory = stream.allocate_array<float>(context * x.cols);
  const Matrix taps = {memory.as<float>(), context, x.cols};
  for (int64_t k = 0; k < context; ++k) {
    for (int64_t j = 0; j < x.cols; ++j) taps.row(k)[j] = weight[j * context + k];
  }
  stream.parallel_ranges(x.rows, context * x.cols, [&](Range rows) {
    for (int64_t t = rows.begin; t < rows.end; ++t) {
      const Range sequence = sequence_around(layout, t);
      const int64_t reach = std::min(context, direction > 0 ? sequence.end - t : t - sequence.begin + 1);
      std::fill_n(y.row(t), y.cols, 0.0F);
      for (int64_t k = 0; k < reach; ++k) {
        for (int64_t j = 0; j < x.cols; ++j) y.row(t)[j] += taps.row(k)[j] * x.row(t + k * direction)[j];
      }
    }
  });
}

}  // namespace

void run(CpuStream& stream, const LookaheadForward& a) {
  filter(stream, a.layout, matrix_of(a.x), a.weight.as<float>(), a.weight.cols, +1, matrix_of(a.y));
}

void run(CpuStream& stream, const LookaheadBackward& a) {
  const ConstMatrix x = matrix_of(a.x), dy = matrix_of(a.dy);
  const int64_t context = a.weight.cols;
  filter(stream, a.layout, dy, a.weight.as<float>(), context, -1, matrix_of(a.dx));

  const int64_t size = context * x.cols;
  const Buffer sums = stream.allocate_array<double>(size);
  sum_rows(stream, x.rows, size, sums.as<double>(), size, [&](Range rows, double* __restrict partial) {
    for (int64_t t = rows.begin; t < rows.end; ++t) {
      const int64_t reach = std::min(context, sequence_around(a.layout, t).end - t);
      for (int64_t k = 0; k < reach; ++k) {
        for (int64_t j = 0; j < x.cols; ++j) partial[k * x.cols + j] += dy.row(t)[j] * x.row(t + k)[j];
      }
    }
  });
  float* dweight = a.dweight.as<float>();
  for (int64_t j = 0; j < x.cols; ++j) {
    for (int64_t k = 0; k < context; ++k)
      dweight[j * context + k] += static_cast<float>(sums.as<double>()[k * x.cols + j]);
  }
}

}  // namespace ds::kernels
