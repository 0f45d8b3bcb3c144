#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace ds {

enum class DType { f32, f64, i32 };

constexpr size_t size_of(DType type) { return type == DType::f64 ? 8 : 4; }

constexpr std::string_view name_of(DType type) {
  switch (type) {
    case DType::f32: return "f32";
    case DType::f64: return "f64";
    case DType::i32: return "i32";
  }
  return "?";
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::f32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::f64;
  } else {
    static_assert(std::is_same_v<T, int32_t>);
    return DType::i32;
  }
}

// Throws unless the two are the same.
void require_dtype(DType found, DType needed);

}  // namespace ds
