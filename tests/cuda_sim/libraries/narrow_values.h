// bf16 and fp16 from their definitions, apart from NVIDIA's headers and from the CPU back end.
#pragma once

#include <library_types.h>

#include <cstddef>
#include <cstdint>

namespace ds::sim {

constexpr size_t bytes_of(cudaDataType type) { return type == CUDA_R_32F ? 4 : 2; }

float from_16_bits(uint16_t bits, cudaDataType type);
// To the nearest, and a tie to the even one.
uint16_t to_16_bits(float value, cudaDataType type);

// Element i of an array of f32, bf16 or fp16.
float load_value(const void* data, cudaDataType type, int64_t i);
void store_value(void* data, cudaDataType type, int64_t i, float value);

}  // namespace ds::sim
