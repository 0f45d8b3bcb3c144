#pragma once

#include "engine/core/context.h"
#include "engine/ops/overwrite.h"

namespace ds {

// Normalises each sequence of [frames, channels] on its own, over all its frames and each group of adjacent channels.
// The weight and the bias are [channels].
Var group_norm(Context& ctx, const Var& x, const Var& weight, const Var& bias, int32_t groups,
               Overwrite overwrite = Overwrite::no);

}  // namespace ds
