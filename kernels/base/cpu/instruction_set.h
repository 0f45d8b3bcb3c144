#pragma once

#include <string_view>

namespace ds::kernels::cpu {

// That which the kernels run on: "AVX-512", "AVX2", "NEON" or "portable".
std::string_view instruction_set();

// For the whole process, and before any weight is packed.
void avoid_avx512();

}  // namespace ds::kernels::cpu
