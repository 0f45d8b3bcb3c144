#pragma once

#include "engine/core/context.h"

namespace ds {

// Each column becomes a weighted sum of its own next `context` frames, for a weight of [width, 1, context].
Var lookahead(Context& ctx, const Var& x, const Var& weight);

}  // namespace ds
