#pragma once

#include <utility>

#include "engine/core/context.h"
#include "kernels/attention/over_rows.h"

namespace ds {

// Some columns of a matrix, such as the keys among rows that hold q, k and v side by side.
struct ColumnRange {
  Tensor matrix;
  int64_t first = 0, count = 0;

  ColumnRange(Tensor whole) : matrix(std::move(whole)), count(matrix.cols()) {}
  ColumnRange(Tensor whole, int64_t first_column, int64_t columns)
      : matrix(std::move(whole)), first(first_column), count(columns) {}

  operator kernels::InColumns() const { return {matrix, first, count}; }
};

// Which rows of k and v each query sees. The tensors are of int32, and what they hold is trusted.
struct RowsSeen {
  Tensor spans;      // [queries, 2]: a first place and a count
  Tensor list;       // optional. With it the places are in this list of rows, and without it they are rows
  int32_t most = 0;  // about the largest count, by which a GPU divides the work
};

// attention() for decoding, in inference only. Each query has its own keys, so hypotheses share their common past in
// one key/value cache, which is never reordered. The result has no layout, and is stored narrow.
Var attention_over_rows(Context& ctx, const ColumnRange& q, const ColumnRange& k, const ColumnRange& v,
                        const RowsSeen& seen, int32_t heads);

}  // namespace ds
