#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/transpose/transpose.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const TransposeRows& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(x.rows, x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t j = 0; j < a.inner; ++j) {
        for (int64_t i = 0; i < a.outer; ++i) y.row(r)[j * a.outer + i] = x.row(r)[i * a.inner + j];
      }
    }
  });
}

}  // namespace ds::kernels
