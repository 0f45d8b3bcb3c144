#pragma once

#include "engine/core/context.h"

namespace ds {

// [rows, 2 * width] -> [rows, width]: the first half of each row times the sigmoid of the second. The result is narrow
// if x is.
Var glu(Context& ctx, const Var& x);

}  // namespace ds
