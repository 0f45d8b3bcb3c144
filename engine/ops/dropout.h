#pragma once

#include <string_view>

#include "engine/core/context.h"

namespace ds {

// In training, zeroes a share `rate` of the elements and scales up the rest. The mask is a function of the context's
// key for each sequence, the layer's name and the position in the sequence.
Var dropout(Context& ctx, const Var& x, float rate, std::string_view layer_name);

}  // namespace ds
