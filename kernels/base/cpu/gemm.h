// Matrix products. The right operand is packed for the micro-kernel first; the left one is read where it lies.
// Functions that take a stream use all its threads, and the others are for use inside a task.
#pragma once

#include <cstdint>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/narrow_kernel.h"

namespace ds::kernels::cpu {

enum class Order { as_is, transposed };

// A [depth, cols] right operand in someone else's memory: blocks of rows, each cut into the micro-kernel's panels.
// The layout depends on the shape, the precision and the processor alone.
class Packed {
 public:
  Packed() = default;
  Packed(float* data, int64_t depth, int64_t cols, Precision precision = Precision::fp32);

  // The floats that `data` must hold: whole cache lines.
  static int64_t size(int64_t depth, int64_t cols, Precision precision = Precision::fp32);

  int64_t depth() const { return depth_; }
  int64_t cols() const { return cols_; }
  Precision precision() const { return precision_; }

  int64_t blocks() const { return ceil_div(depth_, block_depth_); }
  int64_t block_of(int64_t row) const { return row / block_depth_; }
  Range rows_of(int64_t block) const { return Range{block, block + 1} * block_depth_ & Range{0, depth_}; }
  // Of each column of a block.
  int64_t words(int64_t block) const { return panel_words(precision_, rows_of(block).size()); }
  // `col` is the first of a panel.
  float* panel(int64_t block, int64_t col) const { return data_ + offset(block, col); }

 private:
  int64_t offset(int64_t block, int64_t col) const {
    return block * panel_words(precision_, block_depth_) * padded_cols_ + col * words(block);
  }

  float* data_ = nullptr;
  int64_t depth_ = 0, cols_ = 0, padded_cols_ = 0, block_depth_ = 1;
  Precision precision_ = Precision::fp32;
};

void pack(ConstMatrix from, Order order, const Packed& to);
void pack(CpuStream& stream, ConstMatrix from, Order order, const Packed& to);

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
void multiply(ConstMatrix a, Order order, const Packed& b, Corner corner, Addend addend, Matrix c);
void multiply(CpuStream& stream, ConstMatrix a, const Packed& b, Addend addend, Matrix c);
void multiply(CpuStream& stream, ConstMatrix a, ConstMatrix b, Addend addend, Matrix c,
              Precision precision = Precision::fp32);

// c += a^T b: the gradient of a weight.
void add_transposed_product(CpuStream& stream, ConstMatrix a, ConstMatrix b, Matrix c,
                            Precision precision = Precision::fp32);

}  // namespace ds::kernels::cpu
