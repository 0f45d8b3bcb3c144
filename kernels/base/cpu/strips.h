// What all forms of the matrix product share: one block of it, a strip of rows at a time.
#pragma once

#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/left_words.h"

namespace ds::kernels::cpu {

// The panels that one block has for some columns, from some row of the block on.
struct Panels {
  const float* data;
  int64_t stride, depth;  // as in a Strip
};

inline Panels whole_panels(const Packed& shape, int64_t block, const float* data) {
  return {data, shape.words(block) * micro_kernel().cols,
          product_kernel(shape.precision()).words(shape.rows_of(block).size())};
}

// Calls after(rows) behind each strip.
template <class After>
void multiply_strips(const ProductKernel& kernel, const ReadyRows& a, const Panels& b, Addend addend, Matrix c,
                     ReadAhead* ahead, const After& after) {
  // Equal strips, since 4 + 4 rows are quicker than 6 + 2.
  const Split strips = Split::at_most({0, c.rows}, kernel.rows, kernel.granule);
  for (int64_t index = 0; index < strips.count(); ++index) {
    const Range rows = strips[index];
    kernel.multiply({.rows = rows.size(),
                     .cols = c.cols,
                     .depth = b.depth,
                     .a = a.data + rows.begin * a.stride,
                     .a_stride = a.stride,
                     .a_step = a.step,
                     .b = b.data,
                     .panel_stride = b.stride,
                     .addend = addend.from(rows.begin, 0).data,
                     .addend_stride = addend.stride,
                     .c = c.row(rows.begin),
                     .c_stride = c.stride,
                     .row_scales = a.scales != nullptr ? a.scales + rows.begin : nullptr,
                     .ahead = ahead});
    after(rows);
  }
}

// How many steps a ReadAhead takes during a product of this size.
inline int64_t read_ahead_steps(const ProductKernel& kernel, int64_t rows, int64_t cols, int64_t depth) {
  return ceil_div(rows, kernel.rows) * ceil_div(cols, kernel.is_amx() ? kernel.rows : micro_kernel().cols) *
         ceil_div(kernel.words(depth), ReadAhead::kStepWords);
}

inline ReadAhead read_ahead(const Factor& from, Range rows, Range cols, int64_t steps) {
  const auto size = static_cast<int64_t>(size_of(from.view.dtype));
  return {from.at(rows.begin, cols.begin), rows.size(), cols.size() * size, from.stride * size, steps};
}

}  // namespace ds::kernels::cpu
