#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "kernels/base/dtype.h"

namespace ds {

// What the factors of a layer's matrix products are rounded to. Sums, statistics and losses stay in fp32.
enum class Precision { fp32, tf32, bf16, fp16, int8 };

inline constexpr std::array<std::string_view, 5> kPrecisionNames = {"fp32", "tf32", "bf16", "fp16", "int8"};

constexpr std::string_view name_of(Precision precision) { return kPrecisionNames[static_cast<size_t>(precision)]; }

// The type that holds a weight with all the bits that its products use.
constexpr DType weight_type(Precision precision) {
  switch (precision) {
    case Precision::bf16: return DType::bf16;
    case Precision::fp16: return DType::f16;
    case Precision::int8: return DType::i8;
    default: return DType::f32;
  }
}

inline std::optional<Precision> precision_named(std::string_view name) {
  const auto* found = std::find(kPrecisionNames.begin(), kPrecisionNames.end(), name);
  if (found == kPrecisionNames.end()) return std::nullopt;
  return static_cast<Precision>(found - kPrecisionNames.begin());
}

}  // namespace ds
