// What the epilogue's two forms share, with a LayerNorm and without.
#pragma once

#include <string>

#include "engine/ops/epilogue.h"

namespace ds {

// An epilogue's steps up to the residual, as its backward pass keeps them.
struct EpilogueSteps {
  // Checks them.
  EpilogueSteps(const Context& ctx, std::string_view op, const Var& x, Gradient dbias, const Epilogue& steps);

  kernels::EpilogueRule rule(const Context& ctx) const {
    return {activation, scale, rate, layout.get(), {ctx.sequence_keys(), layer_name}};
  }
  // `u` is what kernels::EpilogueBackward needs.
  void backward(Context& ctx, const Tensor& u, const Tensor& dy) const;

  Activation activation;
  float scale, rate = 0;
  std::string layer_name;
  LayoutPtr layout;
  Gradient to_x, to_bias, to_residual;
};

// The form with a LayerNorm.
Var norm_epilogue(Context& ctx, std::string_view op, const Var& x, const Gradient& dbias, const Epilogue& steps,
                  Overwrite overwrite);

}  // namespace ds
