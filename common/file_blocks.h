#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/file.h"

namespace ds {

// Calls take(std::string_view) with all of a file's bytes in order, in memory that does not grow with its size.
template <class Take>
void for_each_block(const File& file, const Take& take) {
  constexpr uint64_t kLargestBlock = 1 << 20;
  std::string block;
  for (uint64_t offset = 0, size = file.size(); offset < size; offset += block.size()) {
    block.resize(std::min(size - offset, kLargestBlock));
    file.read_at(offset, block.data(), block.size());
    take(std::string_view(block));
  }
}

}  // namespace ds
