// Pooling along time, within each sequence.
#pragma once

#include "engine/core/context.h"

namespace ds {

enum class PoolOf { values, magnitudes };

// The greatest of each `size` frames. Frames that are left over are dropped. The result is stored as x is.
Var frame_max(Context& ctx, const Var& x, int32_t size, PoolOf what = PoolOf::values);

// In inference, in f32: a row for each sequence with its columns' means. The second puts their unbiased deviations
// beside them.
Var frame_means(Context& ctx, const Var& x);
Var frame_means_and_deviations(Context& ctx, const Var& x);

}  // namespace ds
