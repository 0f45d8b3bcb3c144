#pragma once

#include "engine/ops/epilogue.h"
#include "kernels/conv1d/conv1d.h"

namespace ds {

using kernels::Conv1dShape;

// [frames, in_channels] -> [output frames, out_channels], for a weight of [out_channels, in_channels / groups, kernel]
// and an optional bias. Each sequence is padded on its own. A GPU copies x and the result once each, unless x is one
// sequence with no padding or groups, and is stored as products read it.
Var conv1d(Context& ctx, const Var& x, const Var& weight, const Var& bias, const Conv1dShape& shape,
           const Epilogue& then = {});

// For an op that runs the convolution within a kernel of its own. The first checks the operands, and gives the result's
// layout. The second gives the arguments, which refer to both layouts.
LayoutPtr checked_conv1d_layout(const Context& ctx, const Var& x, const Var& weight, const Var& bias,
                                const Conv1dShape& shape);
kernels::Conv1dForward conv1d_arguments(const Context& ctx, const Var& x, const Var& weight, const Var& bias,
                                        const Conv1dShape& shape, const Layout& layout, const Tensor& y);

// A convolution's weight from a direction of its shape and a length of [1, 1, kernel] for each tap, as PyTorch's
// weight_norm(dim=2) makes it.
Var weight_norm(Context& ctx, const Var& direction, const Var& lengths);

}  // namespace ds
