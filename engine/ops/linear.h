#pragma once

#include "engine/ops/epilogue.h"

namespace ds {

// [rows, inputs] -> [rows, outputs], for a weight of [outputs, inputs] and an optional bias of [outputs]. The
// weight may also be a convolution's of one tap, such as [outputs, inputs, 1]. On a GPU in 16 bits, an x that is
// stored wide costs a rounding copy in each pass.
Var linear(Context& ctx, const Var& x, const Var& weight, const Var& bias = {}, const Epilogue& then = {});

}  // namespace ds
