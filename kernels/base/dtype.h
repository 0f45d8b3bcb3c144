#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace ds {

// Weights may be of any floating type, or i8. Activations are f32, or of Stream::narrow_type() or factor_type().
enum class DType { f32, f64, i32, bf16, f16, i8 };

constexpr size_t size_of(DType type) {
  switch (type) {
    case DType::f64: return 8;
    case DType::f32:
    case DType::i32: return 4;
    case DType::bf16:
    case DType::f16: return 2;
    case DType::i8: return 1;
  }
  return 0;
}

constexpr bool is_narrow(DType type) { return type == DType::bf16 || type == DType::f16; }

// Tensor cores and 16-byte loads take narrow values in groups of this many.
constexpr int kNarrowUnit = 8;
constexpr int64_t in_narrow_units(int64_t count) { return (count + kNarrowUnit - 1) / kNarrowUnit * kNarrowUnit; }

// A row of i8 is cut into this many blocks of equal length, of which the last may be shorter. Each is rotated,
// and has a scale.
constexpr int64_t kLongestScaledBlock = 512;
constexpr int64_t scaled_blocks(int64_t cols) { return (cols + kLongestScaledBlock - 1) / kLongestScaledBlock; }
constexpr int64_t scaled_block_length(int64_t cols) { return (cols + scaled_blocks(cols) - 1) / scaled_blocks(cols); }

constexpr std::string_view name_of(DType type) {
  switch (type) {
    case DType::f32: return "f32";
    case DType::f64: return "f64";
    case DType::i32: return "i32";
    case DType::bf16: return "bf16";
    case DType::f16: return "f16";
    case DType::i8: return "i8";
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
