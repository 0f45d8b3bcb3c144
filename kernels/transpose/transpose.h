// Transposes the small matrix that each row holds. On a GPU, x and y may have 16 bits.
#pragma once

#include <cstdint>

#include "kernels/base/kernel.h"

namespace ds::kernels {

// y[r, j * outer + i] = x[r, i * inner + j]
struct TransposeRows {
  int64_t outer, inner;
  In x;  // [rows, outer * inner]
  Out y;
  Out narrow_y;  // optional, on a GPU: y again, in 16 bits
};
DS_KERNEL(TransposeRows);

}  // namespace ds::kernels
