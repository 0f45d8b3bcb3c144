#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ds {

constexpr size_t kMostDimensions = 16;

// `type` is a name that safetensors gives: "F32", "BF16", "I64"... Throws for an unknown one.
uint64_t element_bytes(std::string_view type);

// Little-endian elements of F16, BF16, F32 or F64. Throws for any other type.
std::vector<float> to_floats(std::string_view type, std::string_view bytes);

}  // namespace ds
