#pragma once

#include "engine/core/context.h"
#include "kernels/depthwise_conv/depthwise_conv.h"

namespace ds {

using kernels::DepthwiseShape;

// Convolves each channel of each sequence alone. Frames are [bins, channels]. The weight is [channels, 1, time.kernel,
// freq.kernel], or [channels, 1, time.kernel] if freq.kernel is 1. The bias is optional. A sequence of n frames becomes
// one of shape.time.output_size(n). The result is narrow if x is.
Var depthwise_conv(Context& ctx, const Var& x, const Var& weight, const Var& bias, const DepthwiseShape& shape);

}  // namespace ds
