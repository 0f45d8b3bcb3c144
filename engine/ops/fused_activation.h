// For an op whose GPU kernels can apply an activation in their own pass, while the CPU's cannot.
#pragma once

#include "engine/ops/epilogue.h"

namespace ds {

inline bool fuses_activations(const Context& ctx) { return ctx.stream().device().is_cuda(); }

// The activation as a step of its own, which may overwrite x.
inline Var activate_in_place(Context& ctx, const Var& x, Activation activation) {
  return epilogue(ctx, x, {.activation = activation, .storage = x.storage()}, Overwrite::allowed);
}

}  // namespace ds
