// The element types of files, by the names that safetensors gives them: "F32", "BF16", "I64"...
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "engine/core/host_tensor.h"

namespace ds {

constexpr size_t kMostDimensions = 16;

// Throws for an unknown type.
uint64_t element_bytes(std::string_view type);

// For F32, BF16 and F16. Throws for any other.
DType floating_type(std::string_view type);
// Of a type that a HostTensor can have.
std::string_view element_type_of(DType dtype);

// A copy of little-endian elements of a floating type. F64 is rounded to f32.
HostTensor tensor_from_bytes(const Shape& shape, std::string_view type, std::span<const std::byte> bytes);

}  // namespace ds
