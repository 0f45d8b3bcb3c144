// The right operand of a matrix product, in the order in which the micro-kernel reads it.
#pragma once

#include <cstdint>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/product_kernel.h"

namespace ds::kernels::cpu {

// A strip of the left operand stays in the first-level cache while a block of the right one, 256 KiB at most, streams
// from the second.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockCols = 256;

// The 32-bit words that each column of a panel takes.
int64_t panel_words(Precision precision, int64_t depth);

// A matrix of any type that weights have. One of i8 is whole, since its scales follow from its shape.
struct Factor {
  Factor(ConstMatrix matrix) : view{matrix.data, DType::f32, matrix.rows, matrix.cols}, stride(matrix.stride) {}
  Factor(Matrix matrix) : Factor(ConstMatrix(matrix)) {}
  Factor(In weight) : view(weight), stride(weight.cols) {}
  Factor(const void* data, DType type, int64_t rows, int64_t cols, int64_t row_stride)
      : view{data, type, rows, cols}, stride(row_stride) {}

  // These three are not for i8.
  Factor row_range(Range rows) const { return {at(rows.begin, 0), view.dtype, rows.size(), view.cols, stride}; }
  Factor col_range(Range cols) const { return {at(0, cols.begin), view.dtype, view.rows, cols.size(), stride}; }
  ConstMatrix floats() const { return {view.as<float>(), view.rows, view.cols, stride}; }
  const char* at(int64_t row, int64_t col) const {
    return static_cast<const char*>(view.data) + (row * stride + col) * static_cast<int64_t>(size_of(view.dtype));
  }

  In view;
  int64_t stride;
};

// Some columns of one row, in f32.
void widen_piece(const Factor& from, int64_t row, Range cols, float* to);

bool is_exact_in_fp16(const Factor& from);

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
  int64_t words(int64_t block) const { return (block + 1) * block_depth_ < depth_ ? block_words_ : last_words_; }
  // `col` is the first of a panel.
  float* panel(int64_t block, int64_t col) const { return data_ + offset(block, col); }

 private:
  int64_t offset(int64_t block, int64_t col) const { return block * block_words_ * padded_cols_ + col * words(block); }

  float* data_ = nullptr;
  int64_t depth_ = 0, cols_ = 0, padded_cols_ = 0, block_depth_ = 1, block_words_ = 0, last_words_ = 0;
  Precision precision_ = Precision::fp32;
};

// fp16 and int8 only serve forward passes, whose weights are Order::transposed.
void pack(const Factor& from, Order order, const Packed& to);
void pack(CpuStream& stream, const Factor& from, Order order, const Packed& to);
// Two rows from `row` on as one row of pairs of bf16, in each panel of up to kNarrowDepth columns. From `end_row` on
// they are zeros.
void pack_pair_of_rows(const Factor& from, int64_t row, int64_t end_row, Range cols, float* to, int64_t panel_stride);
// A part of one block, whose panels follow each other from `panels` on.
void pack_part(const Factor& from, Order order, Precision precision, Range depth, Range cols, float* panels);

}  // namespace ds::kernels::cpu
