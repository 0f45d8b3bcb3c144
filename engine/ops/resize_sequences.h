#pragma once

#include "engine/core/context.h"

namespace ds {

// Gives each sequence the length that it has in `layout`: it is cut short, or followed by zeros.
Var resize_sequences(Context& ctx, const Var& x, const LayoutPtr& layout);

}  // namespace ds
