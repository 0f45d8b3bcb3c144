#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/base/layout.h"

namespace ds {

// The sequence that holds a row.
inline int32_t sequence_of(const Layout& layout, int64_t row) {
  const auto offsets = layout.offsets();
  return static_cast<int32_t>(std::upper_bound(offsets.begin(), offsets.end(), row) - offsets.begin() - 1);
}

}  // namespace ds
