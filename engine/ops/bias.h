#pragma once

#include "engine/core/context.h"

namespace ds {

// Adds `bias` to each row of x. It may have any shape with a row's number of elements.
Var add_bias(Context& ctx, const Var& x, const Var& bias);

}  // namespace ds
