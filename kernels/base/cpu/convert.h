// Runs of values between f32 and the other types of weights. Rounding is to the nearest, and ties go to even.
#pragma once

#include <cstdint>

#include "kernels/base/dtype.h"

namespace ds::kernels::cpu {

constexpr float kLargestInt8 = 127;

// For i8 the run is one whole block, and `scale` is its own. Other types pass that over.
void widen(const void* from, DType type, float scale, int64_t count, float* to);

// For i8 the run is one block. It is rotated, and its largest magnitude becomes 127. Returns its scale, in which a NaN
// or an infinity stays. bf16 takes denormal numbers to zero, as its instructions do.
float narrow(const float* from, int64_t count, DType type, void* to);

// Between two floating types, of which one is f32 unless they are the same.
void convert_floats(const void* from, DType from_type, int64_t count, void* to, DType to_type);

// For a floating type.
bool all_finite(const void* values, DType type, int64_t count);

}  // namespace ds::kernels::cpu
