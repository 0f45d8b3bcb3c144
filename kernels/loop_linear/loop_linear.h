// The part of a linear layer's backward pass that cannot wait for the end of a loop: dx = dy weight.
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/base/weight_cache.h"

namespace ds::kernels {

// On a GPU, any of the matrices may have the precision's 16 bits.
struct LinearInputGradient {
  Precision precision;
  In dy;               // [rows, outputs]
  In weight;           // [outputs, inputs]
  Out dx;              // [rows, inputs]
  WeightCache* cache;  // optional, and not that of the forward pass
};
DS_KERNEL(LinearInputGradient);

}  // namespace ds::kernels
