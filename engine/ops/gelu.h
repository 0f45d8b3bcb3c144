#pragma once

#include <string_view>

#include "engine/core/context.h"
#include "engine/ops/overwrite.h"

namespace ds {

// dropout(x Phi(x)), where Phi is the standard normal distribution function. With a rate of 0, x needs no layout.
Var gelu(Context& ctx, const Var& x, Overwrite overwrite = Overwrite::no, float dropout_rate = 0,
         std::string_view dropout_name = {});

}  // namespace ds
