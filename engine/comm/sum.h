#pragma once

#include <cstdint>
#include <span>

#include "kernels/base/dtype.h"

namespace ds::comm {

struct Slice {
  size_t first, count;  // in elements
};

// One of `parts` nearly equal parts of `count` elements.
inline Slice slice_of(int64_t count, int part, int parts) {
  const auto first = static_cast<size_t>(count * part / parts);
  return {first, static_cast<size_t>(count * (part + 1) / parts) - first};
}

// Sets the slice of every result to ((terms[0] + terms[1]) + terms[2]) + ... A result may be one of the terms.
void sum_in_order(DType type, Slice slice, std::span<char* const> terms, std::span<char* const> results) noexcept;

}  // namespace ds::comm
