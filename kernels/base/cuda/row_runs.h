// Moves sequences to other rows, with zeros around them.
#pragma once

#include <span>

#include "kernels/base/cuda/stream.h"
#include "kernels/base/view.h"

namespace ds::kernels::cuda {

// Sets `room` rows from row `to` on: `lead` rows of zeros, `count` rows from row `from` on, and then zeros again.
struct RowRun {
  int64_t from, count, to, room = count, lead = 0;
};

struct RunMove {
  std::span<const RowRun> runs;
  In x;
  Out y;               // it may have another type
  int32_t groups = 1;  // y is stored [groups, rows, columns / groups]
  In bias;             // optional: it is added to what is moved
};

void move_runs(CudaStream& stream, const RunMove& a);

}  // namespace ds::kernels::cuda
