#pragma once

#include "engine/core/context.h"

namespace ds {

// scale * x plus the sinusoidal code of each row's position in its sequence,
// counted from `first_position`. Codes are computed and not looked up, so no
// length is too long. The width must be even, and the result is not narrow alone.
Var add_positions(Context& ctx, const Var& x, float scale = 1, int32_t first_position = 0,
                  Storage storage = Storage::wide);
// The same from a position that is one int32 on the device, so that a graph can hold it.
Var add_positions_from(Context& ctx, const Var& x, float scale, const Tensor& first_position, Storage storage);

}  // namespace ds
