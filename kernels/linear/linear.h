// y = x weight^T + bias
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/base/weight_cache.h"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels {

// On a GPU, any matrix but dweight may have the precision's 16 bits. So may the bias, if y has. A weight of 16 bits may
// have more rows than there are outputs: zeros, up to a multiple of kNarrowUnit.
struct LinearForward {
  Precision precision;
  In x;                               // [rows, inputs]
  In weight;                          // [outputs, inputs], of f32 or what Stream::type_for_weight() gives
  In bias;                            // [outputs], optional
  Out y;                              // [rows, outputs]
  WeightCache* cache;                 // optional; a packed copy pays where there are few rows
  WeightCache* bias_cache = nullptr;  // optional
  // Optional. It has this y for its x, and no bias or u. A GPU may add the bias in the same pass.
  const EpilogueForward* epilogue = nullptr;
};
DS_KERNEL(LinearForward);

struct LinearBackward {
  Precision precision;
  In x, weight, dy;  // x only with dweight, and weight only with dx
  InOut dx;          // set or added into, optional
  InOut dweight;     // added into, optional
  InOut dbias;       // added into, optional
  bool adds_to_dx = false;
  WeightCache* cache = nullptr;  // optional: that of the forward pass
};
DS_KERNEL(LinearBackward);

}  // namespace ds::kernels
