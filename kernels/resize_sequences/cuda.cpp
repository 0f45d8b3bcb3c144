#include <vector>

#include "kernels/base/cuda/row_runs.h"
#include "kernels/resize_sequences/resize_sequences.h"

namespace ds::kernels {

void run(CudaStream& stream, const ResizeSequences& a) {
  std::vector<cuda::RowRun> runs;
  runs.reserve(a.y_layout.count());
  for (int32_t s = 0; s < a.y_layout.count(); ++s)
    runs.push_back({a.x_layout.offset(s), a.x_layout.length(s), a.y_layout.offset(s), a.y_layout.length(s)});
  cuda::move_runs(stream, {.runs = runs, .x = a.x, .y = a.y});
}

}  // namespace ds::kernels
