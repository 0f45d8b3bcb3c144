#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace ds {

// Hears how far some long work has come, from one thread at a time. `total` is 0 while it is not known. The last call
// has `done` equal to `total`.
using OnProgress = std::function<void(std::string_view work, int64_t done, int64_t total)>;

}  // namespace ds
