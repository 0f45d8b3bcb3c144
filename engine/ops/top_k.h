#pragma once

#include <vector>

#include "engine/core/context.h"

namespace ds {

// [rows, k] each, on the host.
struct Favourites {
  std::vector<int32_t> columns;
  std::vector<float> values;
};

// The same on the device.
struct TopColumns {
  Tensor columns, values;

  // Downloads and waits.
  Favourites to_host(Stream& stream) const;
};

// The columns of each row's k largest keys, the largest first, and what `values` has there. Both are [rows, width]. Of
// equal keys, the first column comes first. A key that is NaN or minus infinity is never chosen: places that are left
// get column -1 and the value minus infinity. It has no gradient.
TopColumns top_k(Context& ctx, const Var& keys, const Var& values, int64_t k);
inline TopColumns top_k(Context& ctx, const Var& x, int64_t k) { return top_k(ctx, x, x, k); }

}  // namespace ds
