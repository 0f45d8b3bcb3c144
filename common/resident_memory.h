#pragma once

#include <cstddef>

namespace ds {

// The bytes of this process that are in physical memory.
struct ResidentMemory {
  size_t now = 0, peak = 0;
  size_t anonymous = 0;  // the part of `now` that no file holds
};

ResidentMemory resident_memory();

}  // namespace ds
