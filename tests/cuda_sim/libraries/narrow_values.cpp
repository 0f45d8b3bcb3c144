#include "tests/cuda_sim/libraries/narrow_values.h"

#include <bit>
#include <cmath>
#include <limits>

namespace ds::sim {

float from_16_bits(uint16_t bits, cudaDataType type) {
  if (type == CUDA_R_16BF) return std::bit_cast<float>(uint32_t{bits} << 16);
  const uint32_t rest = bits & 0x7FFF;
  const float special =
      rest == 0x7C00 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  const float magnitude = rest >= 0x7C00  ? special
                          : rest < 0x0400 ? static_cast<float>(rest) * 0x1p-24F
                                          : std::bit_cast<float>(rest << 13) * 0x1p112F;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

uint16_t to_16_bits(float value, cudaDataType type) {
  if (std::isnan(value)) return 0x7FFF;
  const auto without = [](int dropped, uint32_t bits) {
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
  };
  if (type == CUDA_R_16BF) return without(16, std::bit_cast<uint32_t>(value));
  const float magnitude = std::abs(value);
  const uint32_t rest = magnitude >= 65520     ? 0x7C00
                        : magnitude < 0x1p-14F ? static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F))
                                               : without(13, std::bit_cast<uint32_t>(magnitude * 0x1p-112F));
  return rest | (std::signbit(value) ? 0x8000 : 0);
}

float load_value(const void* data, cudaDataType type, int64_t i) {
  return type == CUDA_R_32F ? static_cast<const float*>(data)[i]
                            : from_16_bits(static_cast<const uint16_t*>(data)[i], type);
}

void store_value(void* data, cudaDataType type, int64_t i, float value) {
  if (type == CUDA_R_32F) {
    static_cast<float*>(data)[i] = value;
  } else {
    static_cast<uint16_t*>(data)[i] = to_16_bits(value, type);
  }
}

}  // namespace ds::sim
