#pragma once

#include <string_view>

#include "engine/core/context.h"

namespace ds {

// [rows, inputs] -> [rows, outputs], for a weight of [outputs, inputs] and an optional bias of [outputs]. The
// weight may also be a convolution's of one tap, such as [outputs, inputs, 1].
Var linear(Context& ctx, const Var& x, const Var& weight, const Var& bias = {});

// dropout(relu(linear(x))) with the same mask, keeping only its result for the backward pass. With a rate of 0, x needs
// no layout.
Var linear_relu(Context& ctx, const Var& x, const Var& weight, const Var& bias, float dropout_rate = 0,
                std::string_view dropout_name = {});

}  // namespace ds
