#pragma once

#include "engine/core/context.h"
#include "kernels/conv1d/conv1d.h"

namespace ds {

using kernels::Conv1dShape;

// [frames, in_channels] -> [output frames, out_channels], for a weight of [out_channels, in_channels / groups, kernel]
// and an optional bias. Each sequence is padded on its own.
Var conv1d(Context& ctx, const Var& x, const Var& weight, const Var& bias, const Conv1dShape& shape);

// A convolution's weight from a direction of its shape and a length of [1, 1, kernel] for each tap, as PyTorch's
// weight_norm(dim=2) makes it.
Var weight_norm(Context& ctx, const Var& direction, const Var& lengths);

}  // namespace ds
