#pragma once

#include "engine/core/context.h"

namespace ds {

// Normalises each row of x + residual, with the biased variance and an epsilon
// of 1e-5. The residual is optional.
Var layer_norm(Context& ctx, const Var& x, const Var& weight, const Var& bias, const Var& residual = {});

}  // namespace ds
