#pragma once

#include "engine/core/context.h"

namespace ds {

// Turns each row of scores into log-probabilities.
Var log_softmax(Context& ctx, const Var& x);

}  // namespace ds
