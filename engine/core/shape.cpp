#include "engine/core/shape.h"

#include <fmt/format.h>

#include "common/error.h"

namespace ds {

int64_t element_count(const Shape& shape) {
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > kLimit) {
      fail("{} is not a possible tensor shape", to_string(shape));
    }
  }
  return count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace ds
