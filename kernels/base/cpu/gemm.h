// Matrix products. The right operand is packed for the micro-kernel, and the left one is read where it lies.
// Functions that take a stream use all its threads, and the others are for use inside a task.
#pragma once

#include <cstdint>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/packed.h"

namespace ds::kernels::cpu {

// What a product is added to: nothing, the same row for every row, or a matrix, which may be the result itself.
struct Addend {
  const float* data = nullptr;
  int64_t stride = 0;

  static Addend bias(const float* row) { return {row, 0}; }
  static Addend of(ConstMatrix matrix) { return {matrix.data, matrix.stride}; }
  Addend from(int64_t row, int64_t col) const { return data ? Addend{data + row * stride + col, stride} : Addend{}; }
};

// Where a part of a packed matrix starts; the other operands give its size. `col` is the first of a panel.
struct Corner {
  int64_t row = 0, col = 0;
};

// c = addend + a b. The bits of a row of c depend neither on the other rows nor on the thread count. Unless b
// is fp32, `a` is taken as it is and meets the whole depth of b.
void multiply(ConstMatrix a, Order order, const Packed& b, Corner corner, Addend addend, Matrix c,
              ReadAhead* ahead = nullptr);
void multiply(CpuStream& stream, ConstMatrix a, const Packed& b, Addend addend, Matrix c);
// The same bits from a right operand that stays where it lies, such as in a mapped file. Each task packs the block that
// it is about to use into its own cache.
void multiply(CpuStream& stream, ConstMatrix a, const Factor& b, Order order, Precision precision, Addend addend,
              Matrix c);

// c += a^T b: the gradient of a weight, in fp32 or bf16.
void add_transposed_product(CpuStream& stream, ConstMatrix a, ConstMatrix b, Matrix c,
                            Precision precision = Precision::fp32);

}  // namespace ds::kernels::cpu
