#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/core/tensor.h"

namespace ds {

// Consecutive elements of a flat buffer.
struct FlatRange {
  int64_t first = 0, count = 0;

  int64_t end() const { return first + count; }
  Tensor of(const Tensor& flat) const { return flat.slice(first, {count}); }
  // Its count is 0 if they share nothing.
  FlatRange overlap(FlatRange other) const {
    const int64_t start = std::max(first, other.first);
    return {start, std::max<int64_t>(std::min(end(), other.end()) - start, 0)};
  }
};

}  // namespace ds
