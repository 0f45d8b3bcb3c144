// Bias, activation, dropout, scale and residual: one kernel, alone or after a linear layer.
#pragma once

#include <functional>
#include <string_view>

#include "engine/core/context.h"
#include "engine/ops/overwrite.h"
#include "kernels/epilogue/epilogue.h"

namespace ds {

using kernels::Activation;

// In training, a share `rate` of the elements is zeroed and the rest scaled up. The mask is a function of the context's
// key for each sequence, the layer's name and the position in the sequence.
struct DropoutRule {
  float rate = 0;
  std::string_view layer_name;
};

// x -> residual + scale * dropout(activation(x)). Only with dropout does x need a layout.
struct Epilogue {
  Activation activation = Activation::none;
  DropoutRule dropout;
  float scale = 1;
  Var residual;  // optional
};

Var epilogue(Context& ctx, const Var& x, const Epilogue& steps, Overwrite overwrite = Overwrite::no);

Var relu(Context& ctx, const Var& x);
Var gelu(Context& ctx, const Var& x, Overwrite overwrite = Overwrite::no);
Var silu(Context& ctx, const Var& x);
Var dropout(Context& ctx, const Var& x, float rate, std::string_view layer_name);
// Adds `bias`, of any shape with as many elements as a row, to each row.
Var add_bias(Context& ctx, const Var& x, const Var& bias);

// For an op that makes x and can run the epilogue itself. `launch` does both; its argument is null if the epilogue does
// nothing. x is then overwritten if it can be.
Var fused_epilogue(Context& ctx, std::string_view op, const Var& x, const Epilogue& steps,
                   const std::function<void(const kernels::EpilogueForward*)>& launch);

}  // namespace ds
