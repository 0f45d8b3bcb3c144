// The loop that multiplies at each precision on this processor. Its panels have MicroKernel's columns.
//   fp16  The right operand is stored in 16 bits, and the arithmetic is fp32.
//   bf16  Both operands are rounded. Products are exact, and are summed in fp32.
//   int8  Within a block, each row of the left operand and each column of the right one is rotated and scaled to 8
//   bits.
//         Sums are exact integers. Without an instruction for products of bytes, the rows keep 16 bits.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/base/cpu/micro_kernel.h"
#include "kernels/base/precision.h"

namespace ds::kernels::cpu {

// The most rows of a block: so many products of 16 and 8 bits still fit in 32.
constexpr int64_t kNarrowDepth = kLongestScaledBlock;

struct ProductKernel {
  std::string_view unit;  // the instructions that multiply
  bool beats_fp32;
  int64_t rows;        // the most that a strip may have
  int64_t block_cols;  // of a block that stays in the second-level cache
  // The depth of a strip counts the 32-bit words of a row of the left operand. Each has so many values.
  int64_t values_in_word;
  // It reads words and rows in whole groups of this many. Spare words must be zeros, and spare rows may be anything.
  int64_t granule;
  MultiplyStrip multiply;
  // Turns up to kNarrowDepth values into words, and may write to the end of their last cache line. Null if the left
  // operand is read as it is, and only then may a strip cover less than the depth of its panels, or have an a_step
  // other than 1.
  RowScale (*narrow_row)(const float* row, int64_t depth, float* words);
  // Multiplies in registers alone, for measuring the peak, and returns how many words. It reads 64 of them.
  int64_t (*spin)(int64_t rounds, const float* words);

  int64_t words(int64_t depth) const { return round_up(ceil_div(depth, values_in_word), granule); }
  bool is_amx() const { return granule > 1; }
};

const ProductKernel& product_kernel(Precision precision);

// For products of two activations, and others that int8 does not suit: bf16, if that is wanted and is the faster.
Precision float_precision_for(Precision precision);

}  // namespace ds::kernels::cpu
