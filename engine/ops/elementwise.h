#pragma once

#include "engine/core/context.h"

namespace ds {

// a and b have one shape. The result has a's layout.
Var add(Context& ctx, const Var& a, const Var& b);
// scale * x + shift
Var affine(Context& ctx, const Var& x, float scale, float shift = 0);
Var tanh(Context& ctx, const Var& x, Storage storage = Storage::wide);

// The backward pass of a sum. A gradient may adopt its term and later write to it, so two must never share one.
void add_to_both(Stream& stream, const Gradient& a, const Gradient& b, const Tensor& term);

}  // namespace ds
