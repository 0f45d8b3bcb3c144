#pragma once

#include "engine/core/context.h"

namespace ds {

// A view of some adjacent rows of a matrix, with no layout. Its backward pass touches only those rows, so a loop can
// take its steps' inputs from one matrix.
Var slice_rows(Context& ctx, const Var& x, int64_t first, int64_t count);

}  // namespace ds
