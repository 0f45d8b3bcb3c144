// Runs of values between f32 and the other types of weights. Rounding is to the nearest, and ties go to even.
#pragma once

#include <cstdint>

#include "kernels/base/dtype.h"

namespace ds::kernels::cpu {

// `scale` is that of an i8 block. Other types pass it over.
void widen(const void* from, DType type, float scale, int64_t count, float* to);

// For i8 the run is one block, whose largest magnitude becomes 127. Returns its scale, in which a NaN or an infinity
// stays. bf16 takes denormal numbers to zero, as its instructions do.
float narrow(const float* from, int64_t count, DType type, void* to);

// For a floating type.
bool all_finite(const void* values, DType type, int64_t count);

// Without them bf16 is imitated: it rounds alike, and is slower than fp32.
bool has_bf16_instructions();

}  // namespace ds::kernels::cpu
