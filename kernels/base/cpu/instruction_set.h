#pragma once

#include <string_view>

namespace ds::kernels::cpu {

// That which the kernels run on: "AVX-512", "AVX2", "NEON" or "portable".
std::string_view instruction_set();

// These are for the whole process, while no weight is packed. Together they give the code for plain AVX2.
void avoid_avx512();
void avoid_byte_products(bool avoid = true);
bool avoids_byte_products();

}  // namespace ds::kernels::cpu
