#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ds {

using Shape = std::vector<int64_t>;

int64_t element_count(const Shape& shape);
// "[3, 5]"
std::string to_string(const Shape& shape);

}  // namespace ds
