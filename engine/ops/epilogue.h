// Bias, activation, dropout, scale, residual and LayerNorm: one kernel, alone or after a linear layer.
#pragma once

#include <functional>
#include <string_view>

#include "engine/core/op_check.h"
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

// A LayerNorm of each row, with the biased variance and an epsilon of 1e-5.
struct NormRule {
  Var weight, bias;
  Var* input = nullptr;  // optional: it is set to what was normalised, for a residual stream that passes by the norm

  bool given() const { return weight.defined(); }
};

// x -> norm(residual + scale * dropout(activation(x))). Only with dropout does x need a layout.
struct Epilogue {
  Activation activation = Activation::none;  // not with a norm
  DropoutRule dropout;
  float scale = 1;
  Var residual;   // optional, in f32
  NormRule norm;  // optional
  Storage storage = Storage::wide;
};

Epilogue stand_in(StandIns& make, const Epilogue& steps);

Var epilogue(Context& ctx, const Var& x, const Epilogue& steps, Overwrite overwrite = Overwrite::no);

// These store their result as x is stored.
Var relu(Context& ctx, const Var& x);
Var gelu(Context& ctx, const Var& x, Overwrite overwrite = Overwrite::no);
Var silu(Context& ctx, const Var& x);
Var dropout(Context& ctx, const Var& x, float rate, std::string_view layer_name);
// Adds `bias`, of any shape with as many elements as a row, to each row.
Var add_bias(Context& ctx, const Var& x, const Var& bias);

// Whether the steps would leave a result that is stored as asked just as it is.
bool is_idle(const Context& ctx, const Epilogue& steps, int64_t width);
// How to store a product that the steps will follow.
Storage storage_before(const Context& ctx, const Epilogue& steps, int64_t width);

// For an op that makes x with a bias, and can run the epilogue itself. `launch` does both, or only makes x if its
// argument is null. Unless the steps are idle, x is overwritten if it can be, and their backward pass also gives the
// bias its gradient.
Var fused_epilogue(Context& ctx, std::string_view op, const Var& x, const Gradient& dbias, const Epilogue& steps,
                   const std::function<void(const kernels::EpilogueForward*)>& launch);

}  // namespace ds
