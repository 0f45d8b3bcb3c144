#pragma once

#include "engine/ops/epilogue.h"
#include "kernels/conv2d/conv2d.h"

namespace ds {

using kernels::ConvAxis;
using kernels::ConvShape;

// Convolves each sequence alone. Frames are [bins, channels]; the weight is [out, in, freq.kernel, time.kernel].
// A sequence of n frames becomes one of shape.time.output_size(n). The result is stored wide or narrow.
Var conv2d(Context& ctx, const Var& x, const Var& weight, const Var& bias, const ConvShape& shape,
           Storage storage = Storage::wide, Activation activation = Activation::none);

}  // namespace ds
