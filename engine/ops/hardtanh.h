#pragma once

#include "engine/core/context.h"

namespace ds {

// Clips each element to [low, high]. The slope is 1 strictly inside the interval and 0 elsewhere. The result has
// x's type, which must hold both bounds exactly.
Var hardtanh(Context& ctx, const Var& x, float low, float high);

}  // namespace ds
