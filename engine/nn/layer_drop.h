#pragma once

#include <string>

#include "engine/core/context.h"
#include "engine/nn/parameters.h"

namespace ds {

// In training, lets each sequence skip a layer with probability `rate`. The draw depends on the sequence's key and the
// layer's name, so it is the same on any number of ranks. The layer always runs, with the skipping sequences left
// empty, so all ranks meet its parameters.
class LayerDrop {
 public:
  LayerDrop(const Scope& scope, double rate) : name_((scope / "layerdrop").path()), rate_(rate) {}

  // `layer` keeps its input's shape and layout. It is run as Context::recomputable() runs a block.
  Var operator()(Context& ctx, const Var& x, const Context::Block& layer) const;

 private:
  std::string name_;
  double rate_;
};

}  // namespace ds
