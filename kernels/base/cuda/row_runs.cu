#include "kernels/base/cuda/row_runs.h"
#include "kernels/base/cuda/sequence_rows.cuh"

namespace ds::kernels::cuda {
namespace {

template <int N>
__global__ void move_row_runs(int32_t count, const RowRun* __restrict__ runs, int32_t cols, int32_t group_cols,
                              int64_t y_rows, FloatsIn x, FloatsIn bias, FloatsOut y) {
  const auto column = static_cast<int32_t>(own_column<N>());
  if (column >= cols) return;
  const int64_t y_column = column / group_cols * y_rows * group_cols + column % group_cols;
  const Pack<N> shift = bias ? bias.load<N>(column) : Pack<N>{};
  for (const int32_t s : sequence_stride(count)) {
    const RowRun run = runs[s];
    for (const int64_t row : row_stride(run.room)) {
      const int64_t frame = row - run.lead;
      const bool inside = frame >= 0 && frame < run.count;
      y.store((run.to + row) * group_cols + y_column,
              inside ? x.load<N>((run.from + frame) * cols + column) + shift : Pack<N>{});
    }
  }
}

}  // namespace

void move_runs(CudaStream& stream, const RunMove& a) {
  int64_t longest = 0;
  for (const RowRun& run : a.runs) longest = std::max(longest, run.room);
  if (longest == 0) return;
  const int64_t group_cols = a.y.cols / a.groups;
  const int pack = pack_width(group_cols, a.x, a.y, a.bias);
  launch(stream, pack == 1 ? move_row_runs<1> : move_row_runs<kNarrowUnit>,
         over_sequences(std::ssize(a.runs), longest, a.y.cols, pack, 2), std::ssize(a.runs),
         stream.table(a.runs).as<RowRun>(), a.y.cols, group_cols, a.y.rows, a.x, a.bias, a.y);
}

}  // namespace ds::kernels::cuda
