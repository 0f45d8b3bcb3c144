#pragma once

#include "engine/core/context.h"

namespace ds {

// The dot product of each frame with each attractor of its own sequence: x is [frames, width], the attractors are
// [sequences, count * width], and the result is [frames, count].
Var attractor_scores(Context& ctx, const Var& x, const Var& attractors);

}  // namespace ds
