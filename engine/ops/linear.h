#pragma once

#include "engine/core/context.h"

namespace ds {

// [rows, inputs] -> [rows, outputs], for a weight of [outputs, inputs] and an optional bias of [outputs].
Var linear(Context& ctx, const Var& x, const Var& weight, const Var& bias = {});

}  // namespace ds
