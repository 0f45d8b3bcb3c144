// y = x weight^T + bias
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/base/weight_cache.h"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels {

struct LinearForward {
  Precision precision;
  In x;                // [rows, inputs]
  In weight;           // [outputs, inputs], of f32 or what Stream::type_for_weight() gives
  In bias;             // [outputs], optional
  Out y;               // [rows, outputs]
  WeightCache* cache;  // optional; a packed copy pays where there are few rows
  // Optional. It has this y for its x, and no bias or u. A GPU adds the bias in the same pass.
  const EpilogueForward* epilogue = nullptr;
};
DS_KERNEL(LinearForward);

struct LinearBackward {
  Precision precision;
  In x, weight, dy;  // x only with dweight, and weight only with dx
  Out dx;            // optional
  InOut dweight;     // added into, optional
  InOut dbias;       // added into, optional
};
DS_KERNEL(LinearBackward);

}  // namespace ds::kernels
