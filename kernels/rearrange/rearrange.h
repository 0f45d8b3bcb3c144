// Kernels that move rows and columns.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/base/kernel.h"

namespace ds::kernels {

// y[i] = x[rows[i]], or zeros for -1. On a GPU, any matrix of this kernel or the next may have 16 bits.
struct TakeRows {
  std::span<const int32_t> rows;  // host
  In x;
  Out y;
  Out narrow_y;  // optional, on a GPU: y again, in 16 bits
  In listed;     // optional, of int32: the rows in device memory, in place of those on the host
};
DS_KERNEL(TakeRows);

// y[rows[i]] += x[i] in order of i, leaving out -1. It touches no other row of y.
struct AddToRows {
  std::span<const int32_t> rows;  // host
  In x;
  InOut y;
};
DS_KERNEL(AddToRows);

// y[rows[i]] = row, or zeros without one. No row is named twice.
struct FillRows {
  std::span<const int32_t> rows;  // host
  In row;                         // optional
  InOut y;
};
DS_KERNEL(FillRows);

// Sets `count` columns of y to as many of x, or adds them, and leaves the others alone.
struct CopyColumns {
  int64_t x_first, y_first, count;
  In x;
  InOut y;
  bool add = false;
  InOut narrow_y = {};  // optional, on a GPU: y again, in 16 bits
};
DS_KERNEL(CopyColumns);

}  // namespace ds::kernels
