// y = x weight^T + bias
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/base/weight_cache.h"

namespace ds::kernels {

struct LinearForward {
  In x;                // [rows, inputs]
  In weight;           // [outputs, inputs]
  In bias;             // [outputs], optional
  Out y;               // [rows, outputs]
  WeightCache* cache;  // optional
};
DS_KERNEL(LinearForward);

struct LinearBackward {
  In x, weight, dy;  // x only with dweight
  Out dx;            // optional
  InOut dweight;     // added into, optional
  InOut dbias;       // added into, optional
};
DS_KERNEL(LinearBackward);

}  // namespace ds::kernels
