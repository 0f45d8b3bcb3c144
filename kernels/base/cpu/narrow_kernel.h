// Matrix products on factors of fewer bits. Their panels have MicroKernel's columns, and their strips its rows.
//   fp16  The right operand is stored in 16 bits, and the arithmetic is fp32.
//   bf16  Both operands are rounded. Products are exact, and are summed in fp32.
//   int8  Within a block, each column of the right operand is scaled to 8 bits and each row of the left one to 16.
//         Sums are exact integers. The left operand keeps 16 bits because speech activations have large outliers.
#pragma once

#include <cstdint>

#include "kernels/base/cpu/micro_kernel.h"
#include "kernels/base/precision.h"

namespace ds::kernels::cpu {

// The most rows of a block: so many products of 16 and 8 bits still fit in 32.
constexpr int64_t kNarrowDepth = kLongestScaledBlock;

// The 32-bit words that each column of a panel takes, at any precision.
constexpr int64_t panel_words(Precision precision, int64_t depth) {
  if (precision == Precision::int8) return 1 + ceil_div(depth, 4);
  return precision == Precision::fp32 ? depth : ceil_div(depth, 2);
}

// Its strips cover the whole depth of their panels.
struct NarrowKernel {
  // The strip's a_step is 1.
  MultiplyStrip multiply;
  // The same in two parts, for a left operand that is used many times. fp16 has neither. A row becomes words of two
  // values each, in whole cache lines, and gives its scale. The depth of the strip then counts words.
  float (*narrow_row)(const float* row, int64_t depth, float* words);
  MultiplyStrip multiply_words;
};

NarrowKernel narrow_kernel(Precision precision);

}  // namespace ds::kernels::cpu
