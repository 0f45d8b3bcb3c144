#pragma once

#include "engine/core/context.h"

namespace ds {

// One step. `gates` is [rows, 4 * hidden] before the activations, in PyTorch's
// order, and `cell` [rows, hidden]. Returns [rows, 2 * hidden]: the new hidden
// state beside the new cell state, with the layout of `gates`.
Var lstm_cell(Context& ctx, const Var& gates, const Var& cell);

}  // namespace ds
