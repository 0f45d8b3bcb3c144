#pragma once

#include "engine/core/context.h"

namespace ds {

// Normalises each row, with the biased variance and an epsilon of 1e-5. An Epilogue can do it after a residual sum.
Var layer_norm(Context& ctx, const Var& x, const Var& weight, const Var& bias, Storage storage = Storage::wide);

}  // namespace ds
