#include "kernels/base/cpu/row_sums.h"
#include "kernels/bias/bias.h"

namespace ds::kernels {

void run(CpuStream& stream, const BiasForward& a) {
  const cpu::ConstMatrix x = cpu::matrix_of(a.x);
  const cpu::Matrix y = cpu::matrix_of(a.y);
  const float* bias = a.bias.as<float>();
  stream.parallel_ranges(x.rows, x.cols, [&](cpu::Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t c = 0; c < x.cols; ++c) y.row(r)[c] = x.row(r)[c] + bias[c];
    }
  });
}

void run(CpuStream& stream, const BiasBackward& a) {
  cpu::add_column_sums(stream, cpu::matrix_of(a.dy), {a.dbias.as<float>()});
}

}  // namespace ds::kernels
