// Matrix products. The right operand is packed for the micro-kernel, and the left one is read where it lies.
// Functions that take a stream use all its threads, and the others are for use inside a task.
#pragma once

#include <cstdint>
#include <functional>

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

// Hears of each part of a result as soon as that is whole, on the thread whose cache holds it. It may be empty. A
// result that only this reads needs no memory: its `data` may be null.
using WhenWhole = std::function<void(Range rows, Range cols, ConstMatrix values)>;

// c = addend + a b. The bits of a row of c depend neither on the other rows nor on the thread count. In bf16 and int8,
// `a` may be of bf16 and meets the whole depth of b. In fp16 and int8 it is taken as it is.
void multiply(const Factor& a, Order order, const Packed& b, Corner corner, Addend addend, Matrix c,
              ReadAhead* ahead = nullptr);
void multiply(CpuStream& stream, const Factor& a, const Packed& b, Addend addend, Matrix c, const WhenWhole& then = {});
// The same bits from a right operand that stays where it lies, such as in a mapped file. Each task packs the block that
// it is about to use into its own cache.
void multiply(CpuStream& stream, const Factor& a, const Factor& b, Order order, Precision precision, Addend addend,
              Matrix c, const WhenWhole& then = {});

// c += a^T b: the gradient of a weight, in fp32 or bf16.
void add_transposed_product(CpuStream& stream, const Factor& a, const Factor& b, Matrix c,
                            Precision precision = Precision::fp32);

}  // namespace ds::kernels::cpu
