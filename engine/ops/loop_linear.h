#pragma once

#include <memory>

#include "engine/core/context.h"

namespace ds {

// A linear layer that one pass applies many times to a few rows, as a decoder's loop does. It packs the weight once,
// and forms the weight's gradient as one product over the rows of all calls. Make it before the loop.
class LoopLinear {
 public:
  // The weight is [outputs, inputs], and the optional bias [outputs].
  LoopLinear(Context& ctx, const Var& weight, const Var& bias = {});

  // x weight^T + bias + addend, with the layout of x. The addend is optional.
  Var operator()(Context& ctx, const Var& x, const Var& addend = {}) const;

 private:
  struct Calls;

  std::shared_ptr<Calls> calls_;
  Var before_calls_;  // holds nothing; its place on the tape runs after the backward passes of all calls
};

}  // namespace ds
