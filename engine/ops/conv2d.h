#pragma once

#include "engine/core/context.h"
#include "kernels/conv2d/conv2d.h"

namespace ds {

using kernels::ConvAxis;
using kernels::ConvShape;

// Convolves each sequence alone. Frames are [bins, channels]; the weight is [out, in, freq.kernel, time.kernel].
// A sequence of n frames becomes one of shape.time.output_size(n).
Var conv2d(Context& ctx, const Var& x, const Var& weight, const Var& bias, const ConvShape& shape);

}  // namespace ds
