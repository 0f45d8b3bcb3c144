// The memory of one task of attention, and the forms that its operands take there.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/attention/cpu_softmax.h"
#include "kernels/base/cpu/left_words.h"
#include "kernels/base/cpu/micro_kernel.h"

namespace ds::kernels::cpu {

constexpr int64_t kTileKeys = 128;

// The transpose of a matrix, as a left operand.
struct Turned {
  Factor stored;
  Order order;

  // Of some of the matrix's rows.
  Factor part(Range rows) const { return order == Order::as_is ? stored.col_range(rows) : stored.row_range(rows); }
};

// Deals the memory out. A copy gives back what it has taken when it ends.
class TileScratch {
 public:
  TileScratch(float* memory, const StoredOperands& a, Precision precision)
      : next_(memory), precision_(a.k.dtype == DType::bf16 ? Precision::bf16 : float_precision_for(precision)) {}

  const ProductKernel& kernel() const { return product_kernel(precision_); }
  bool rounds() const { return precision_ == Precision::bf16; }

  // Enough for either pass: three tiles, three forms each of a tile's q and dy, a copy of q, and so many `forms` of a
  // head's k or v. Relative attention adds three forms of p, two of a band, and the band's block of r.
  static int64_t size(const StoredOperands& a, int64_t keys, int64_t forms) {
    const int64_t panel = micro_kernel().cols, dense = round_up(std::max(a.k.width, a.v.width), kLineFloats);
    const int64_t width = spread_stride(round_up(dense, panel));
    const int64_t plain = (3 * kTileKeys + 7 * width) * spread_stride(kTileQueries) + 2 * width +
                          forms * (keys + 2 * kLineFloats) * dense;
    if (!a.relative.given()) return plain;
    return plain + 4 * width * spread_stride(kTileQueries) +
           (kTileKeys + panel) * (2 * spread_stride(panel) + width + kLineFloats) + panel * width;
  }

  Matrix matrix(int64_t rows, int64_t cols) { return take(rows, cols, spread_stride(cols)); }
  Matrix zeros(int64_t rows, int64_t cols) { return cleared(matrix(rows, cols)); }
  // For many rows that are used a few at a time.
  Matrix dense_zeros(int64_t rows, int64_t cols) { return cleared(dense(rows, cols)); }
  Matrix times(ConstMatrix from, float scale) {
    const Matrix m = dense(from.rows, from.cols);
    scale_matrix(from, scale, m);
    return m;
  }

  // In the products' type, and less `centre` if that is not null. Where it lies, a head's rows are so far apart that
  // they share a few sets of the cache.
  Factor compact(const Factor& from, const float* centre = nullptr) {
    if (from.view.dtype == DType::bf16) return from;
    if (!rounds()) return times(from.floats(), 1);
    const Matrix words = dense(from.view.rows, ceil_div(from.view.cols, 2));
    round_differences(from.floats(), centre != nullptr ? centre : zeros(1, from.view.cols).data, words);
    return {words.data, DType::bf16, from.view.rows, from.view.cols, 2 * words.stride};
  }
  Turned turned(const Factor& from) {
    if (!rounds()) return {compact(from), Order::transposed};
    const Matrix words = matrix(from.view.cols, ceil_div(from.view.rows, 2));
    for (int64_t col = 0; col < from.view.cols; col += kNarrowDepth)
      narrow_columns(from.col_range({col, std::min(col + kNarrowDepth, from.view.cols)}),
                     {words.row(col), words.stride});
    return {{words.data, DType::bf16, from.view.cols, from.view.rows, 2 * words.stride}, Order::as_is};
  }

  Packed blank(int64_t depth, int64_t cols) {
    return {take(1, 0, Packed::size(depth, cols, precision_)).data, depth, cols, precision_};
  }
  Packed packed(const Factor& from, Order order) {
    const Packed to =
        order == Order::as_is ? blank(from.view.rows, from.view.cols) : blank(from.view.cols, from.view.rows);
    pack(from, order, to);
    return to;
  }

 private:
  static Matrix cleared(Matrix m) {
    std::fill_n(m.data, m.rows * m.stride, 0.0F);
    return m;
  }
  Matrix dense(int64_t rows, int64_t cols) { return take(rows, cols, round_up(cols, kLineFloats)); }
  Matrix take(int64_t rows, int64_t cols, int64_t stride) {
    return {std::exchange(next_, next_ + rows * stride), rows, cols, stride};
  }

  float* next_;
  Precision precision_;
};

}  // namespace ds::kernels::cpu
