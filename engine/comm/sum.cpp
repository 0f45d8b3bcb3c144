#include "engine/comm/sum.h"

#include <algorithm>
#include <array>

namespace ds::comm {
namespace {

template <class T>
void sum_as(Slice slice, std::span<char* const> terms, std::span<char* const> results) {
  std::array<T, 1024> total;  // stays in the first-level cache, so that each array is passed over once
  const size_t end = slice.first + slice.count;
  for (size_t first = slice.first; first < end; first += total.size()) {
    const size_t count = std::min(total.size(), end - first);
    const auto block_of = [first](char* values) { return reinterpret_cast<T*>(values) + first; };
    std::copy_n(block_of(terms[0]), count, total.begin());
    for (char* term : terms.subspan(1)) {
      const T* block = block_of(term);
      for (size_t i = 0; i < count; ++i) total[i] += block[i];
    }
    for (char* result : results) std::copy_n(total.begin(), count, block_of(result));
  }
}

}  // namespace

void sum_in_order(DType type, Slice slice, std::span<char* const> terms, std::span<char* const> results) noexcept {
  type == DType::f64 ? sum_as<double>(slice, terms, results) : sum_as<float>(slice, terms, results);
}

}  // namespace ds::comm
