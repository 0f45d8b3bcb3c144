#include "engine/io/element_type.h"

#include <cstring>
#include <map>

#include "common/error.h"

namespace ds {

uint64_t element_bytes(std::string_view type) {
  static const std::map<std::string_view, uint64_t> sizes = {
      {"F64", 8}, {"F32", 4}, {"F16", 2}, {"BF16", 2}, {"I64", 8}, {"I32", 4}, {"I16", 2},
      {"I8", 1},  {"U64", 8}, {"U32", 4}, {"U16", 2},  {"U8", 1},  {"BOOL", 1}};
  const auto found = sizes.find(type);
  if (found == sizes.end()) fail("the element type {:.40} is unknown", type);
  return found->second;
}

DType floating_type(std::string_view type) {
  for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
    if (type == element_type_of(dtype)) return dtype;
  }
  fail("its elements are {}, not floating-point numbers", type);
}

std::string_view element_type_of(DType dtype) {
  switch (dtype) {
    case DType::bf16: return "BF16";
    case DType::f16: return "F16";
    case DType::i8: return "I8";
    default: require_dtype(dtype, DType::f32); return "F32";
  }
}

HostTensor tensor_from_bytes(const Shape& shape, std::string_view type, std::span<const std::byte> bytes) {
  if (type != "F64")
    return HostTensor::filled(shape, floating_type(type),
                              [&](std::byte* to) { std::memcpy(to, bytes.data(), bytes.size()); });
  std::vector<float> values(bytes.size() / sizeof(double));
  for (size_t i = 0; i < values.size(); ++i) {
    double value = 0;
    std::memcpy(&value, bytes.data() + i * sizeof value, sizeof value);
    values[i] = static_cast<float>(value);
  }
  return {shape, std::move(values)};
}

}  // namespace ds
