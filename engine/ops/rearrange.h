// Ops that move values and compute nothing.
#pragma once

#include <span>
#include <vector>

#include "engine/core/context.h"

namespace ds {

// Row i of the result is row rows[i] of x, or zeros for -1. Rows may repeat.
// This is also the lookup of an embedding. `layout` is the result's, and may be
// null.
Var take_rows(Context& ctx, const Var& x, std::span<const int32_t> rows, LayoutPtr layout = nullptr,
              Storage storage = Storage::wide);
// The same in inference, for rows that a tensor of int32 lists. They are trusted. A graph can hold it.
Var take_listed_rows(Context& ctx, const Var& x, const Tensor& rows, LayoutPtr layout);
// Overwrites those rows of x with `row`. They rise, both are f32, and nothing else may need the values of x.
Var overwrite_rows(Context& ctx, const Var& x, std::vector<int32_t> rows, const Var& row);
// One below another. They are all of one type.
Var concat_rows(Context& ctx, const std::vector<Var>& parts, LayoutPtr layout = nullptr);
// Side by side, with the first one's layout.
// These two take and give f32, so `storage` is wide or both.
Var concat_columns(Context& ctx, const std::vector<Var>& parts, Storage storage = Storage::wide);
Var slice_columns(Context& ctx, const Var& x, int64_t first, int64_t count, Storage storage = Storage::wide);
// The same memory under another shape and layout.
Var reshape(Context& ctx, const Var& x, Shape shape, LayoutPtr layout = nullptr);

}  // namespace ds
