// Memory bounds these loops, so the compiler's baseline vectors are enough.
#include <algorithm>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/packed.h"
#include "kernels/rearrange/rearrange.h"

namespace ds::kernels {

using namespace cpu;

namespace {

void add_into(const float* from, int64_t count, float* to) {
  for (int64_t i = 0; i < count; ++i) to[i] += from[i];
}

}  // namespace

void run(CpuStream& stream, const TakeRows& a) {
  const Matrix y = matrix_of(a.y);
  const int32_t* taken = a.listed.given() ? a.listed.as<int32_t>() : a.rows.data();
  stream.parallel_ranges(y.rows, y.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      if (taken[r] < 0) std::fill_n(y.row(r), y.cols, 0.0F);
      if (taken[r] >= 0) widen_piece(a.x, taken[r], {0, y.cols}, y.row(r));
    }
  });
}

// Each row of y belongs to one task, so its terms keep their order however many tasks there are.
void run(CpuStream& stream, const AddToRows& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  const int64_t tasks = std::min<int64_t>(ceil_div(a.x.size(), CpuStream::kTaskElements), stream.threads());
  stream.parallel_for(tasks, [&](int64_t task) {
    for (int64_t r = 0; r < x.rows; ++r) {
      if (a.rows[r] >= 0 && a.rows[r] % tasks == task) add_into(x.row(r), x.cols, y.row(a.rows[r]));
    }
  });
}

void run(CpuStream& /*stream*/, const FillRows& a) {
  const Matrix y = matrix_of(a.y);
  for (const int32_t r : a.rows)
    a.row.given() ? std::copy_n(a.row.as<float>(), y.cols, y.row(r)) : std::fill_n(y.row(r), y.cols, 0.0F);
}

void run(CpuStream& stream, const CopyColumns& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(y.rows, a.count, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      if (a.add) {
        add_into(x.row(r) + a.x_first, a.count, y.row(r) + a.y_first);
      } else {
        std::copy_n(x.row(r) + a.x_first, a.count, y.row(r) + a.y_first);
      }
    }
  });
}

}  // namespace ds::kernels
