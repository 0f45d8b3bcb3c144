#pragma once

#include "engine/core/context.h"

namespace ds {

// scale * x plus the sinusoidal code of each row's position in its sequence,
// counted from `first_position`. Codes are computed and not looked up, so no
// length is too long. The width must be even.
Var add_positions(Context& ctx, const Var& x, float scale = 1, int32_t first_position = 0);

}  // namespace ds
