#include "kernels/base/cpu/row_sums.h"

namespace ds::kernels::cpu {

void add_column_sums(CpuStream& stream, ConstMatrix x, std::initializer_list<float*> totals) {
  const Buffer sums = stream.allocate_array<double>(x.cols);
  sum_rows(stream, x.rows, x.cols, sums.as<double>(), x.cols, [x](Range rows, double* partial) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t c = 0; c < x.cols; ++c) partial[c] += x.row(r)[c];
    }
  });
  for (float* total : totals) {
    for (int64_t c = 0; c < x.cols; ++c) total[c] += static_cast<float>(sums.as<double>()[c]);
  }
}

}  // namespace ds::kernels::cpu
