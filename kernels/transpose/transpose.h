// Transposes the small matrix that each row holds.
#pragma once

#include <cstdint>

#include "kernels/base/kernel.h"

namespace ds::kernels {

// y[r, j * outer + i] = x[r, i * inner + j]
struct TransposeRows {
  int64_t outer, inner;
  In x;  // [rows, outer * inner]
  Out y;
};
DS_KERNEL(TransposeRows);

}  // namespace ds::kernels
