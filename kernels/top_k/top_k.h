// For each row, the columns of its k largest keys, the largest first. Of equal keys, the first column comes first. A
// key that is NaN or minus infinity is never chosen: places that are left get column -1 and the value minus infinity.
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

struct TopK {
  In keys, values;  // [rows, width]; they may be the same
  Out columns;      // [rows, k] of int32, where 1 <= k <= width
  Out chosen;       // [rows, k]: the values in those columns
};
DS_KERNEL(TopK);

// A key at its place in a row.
struct RankedKey {
  float key;
  int32_t column;

  // Never true of a NaN.
  DS_HOST_DEVICE bool precedes(const RankedKey& other) const {
    return key > other.key || (key == other.key && column < other.column);
  }
};

}  // namespace ds::kernels
