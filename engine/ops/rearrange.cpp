#include "engine/ops/rearrange.h"

#include <string_view>
#include <utility>

#include "common/error.h"
#include "engine/core/op_check.h"
#include "engine/ops/checks.h"
#include "kernels/linear/linear.h"
#include "kernels/rearrange/rearrange.h"

namespace ds {
namespace {

Shape with_rows(std::string_view op, const Var& x, int64_t rows) {
  Shape shape = x.shape();
  if (shape.empty()) fail("{}: the input has no rows to choose from", op);
  shape[0] = rows;
  return shape;
}

// What a backward pass needs of one of several joined tensors.
struct Part {
  Gradient sink;
  Shape shape;
  int64_t first;  // its place in the whole: an element, or a column
};

}  // namespace

Var take_rows(Context& ctx, const Var& x, std::span<const int32_t> rows, LayoutPtr layout, Storage storage) {
  ctx.require_local("take_rows", x);
  for (const int32_t row : rows) {
    if (row < -1 || row >= x.rows()) fail("take_rows: there is no row {} in {}", row, to_string(x.shape()));
  }
  offer_for_check(ctx, "take_rows", take_rows, x, rows, layout, storage);
  const Tensor y = ctx.empty(with_rows("take_rows", x, std::ssize(rows)), storage);
  const Tensor narrow_y = ctx.empty_narrow_copy(y, storage);
  ctx.launch(kernels::TakeRows{.rows = rows, .x = x.value(), .y = y, .narrow_y = narrow_y});
  auto backward = [taken = std::vector(rows.begin(), rows.end()), sink = x.gradient()](Context& c, const Tensor& dy) {
    c.launch(kernels::AddToRows{.rows = taken, .x = dy, .y = sink.accumulator(c.stream())});
  };
  return ctx.record(y, std::move(layout), {x}, std::move(backward)).with_narrow_copy(narrow_y);
}

Var take_listed_rows(Context& ctx, const Var& x, const Tensor& rows, LayoutPtr layout) {
  constexpr std::string_view kOp = "take_listed_rows";
  ctx.require_local(kOp, x, Var(rows));
  require_inference(kOp, ctx);
  const Tensor y = ctx.empty(with_rows(kOp, x, rows.size()));
  ctx.launch(kernels::TakeRows{.x = x.value(), .y = y, .listed = rows});
  return Var(y, std::move(layout));
}

Var overwrite_rows(Context& ctx, const Var& x, std::vector<int32_t> rows, const Var& row) {
  constexpr std::string_view kOp = "overwrite_rows";
  ctx.require_local(kOp, x, row);
  require_shape(kOp, "the input", x.value(), {x.rows(), row.value().size()});
  int32_t before = -1;
  for (const int32_t r : rows) {
    if (r <= std::exchange(before, r) || r >= x.rows())
      fail("{}: row {} is out of order, or not in {}", kOp, r, to_string(x.shape()));
  }
  ctx.launch(kernels::FillRows{.rows = rows, .row = row.value(), .y = x.value()});
  auto backward = [rows = std::move(rows), to_x = x.gradient(), to_row = row.gradient()](Context& c, const Tensor& dy) {
    if (to_row.wanted()) {
      const Tensor taken = c.empty({std::ssize(rows), dy.cols()});
      c.launch(kernels::TakeRows{.rows = rows, .x = dy, .y = taken});
      c.launch(kernels::LinearBackward{.dy = taken, .dbias = to_row.accumulator(c.stream())});
    }
    c.launch(kernels::FillRows{.rows = rows, .y = dy});
    to_x.add(c.stream(), dy);
  };
  return ctx.record(x.value(), x.layout(), {x, row}, std::move(backward));
}

Var concat_rows(Context& ctx, const std::vector<Var>& parts, LayoutPtr layout) {
  if (parts.empty()) fail("concat_rows: there is nothing to join");
  std::vector<Part> places;
  int64_t rows = 0;
  for (const Var& part : parts) {
    ctx.require_local("concat_rows", part);
    require_shape("concat_rows", "a part", part.value(), with_rows("concat_rows", parts[0], part.rows()));
    places.push_back({part.gradient(), part.shape(), rows * part.cols()});
    rows += part.rows();
  }
  const Tensor y = ctx.empty(with_rows("concat_rows", parts[0], rows), parts[0].value().dtype());
  for (size_t i = 0; i < parts.size(); ++i) {
    y.slice(places[i].first, places[i].shape).copy_from(ctx.stream(), parts[i].value());
  }
  return ctx.record(y, std::move(layout), parts, [places](Context& c, const Tensor& dy) {
    for (const Part& part : places) part.sink.add(c.stream(), dy.slice(part.first, part.shape));
  });
}

Var concat_columns(Context& ctx, const std::vector<Var>& parts, Storage storage) {
  if (parts.empty()) fail("concat_columns: there is nothing to join");
  std::vector<Part> places;
  int64_t width = 0;
  for (const Var& part : parts) {
    ctx.require_local("concat_columns", part);
    require_shape("concat_columns", "a part", part.value(), {parts[0].rows(), part.cols()});
    places.push_back({part.gradient(), part.shape(), width});
    width += part.cols();
  }
  const Tensor y = ctx.empty({parts[0].rows(), width}, storage), narrow_y = ctx.empty_narrow_copy(y, storage);
  for (size_t i = 0; i < parts.size(); ++i) {
    ctx.launch(kernels::CopyColumns{.x_first = 0,
                                    .y_first = places[i].first,
                                    .count = parts[i].cols(),
                                    .x = parts[i].value(),
                                    .y = y,
                                    .narrow_y = narrow_y});
  }
  const auto backward = [places](Context& c, const Tensor& dy) {
    for (const Part& part : places) {
      if (!part.sink.wanted()) continue;
      const Tensor dx = part.sink.blank(c.stream());
      c.launch(kernels::CopyColumns{.x_first = part.first, .y_first = 0, .count = dx.cols(), .x = dy, .y = dx});
      part.sink.add(c.stream(), dx);
    }
  };
  return ctx.record(y, parts[0].layout(), parts, backward).with_narrow_copy(narrow_y);
}

Var slice_columns(Context& ctx, const Var& x, int64_t first, int64_t count, Storage storage) {
  ctx.require_local("slice_columns", x);
  require_rank("slice_columns", "the input", x.value(), 2);
  if (first < 0 || count < 1 || count > x.cols() - first) {
    fail("slice_columns: {} has no {} columns from column {} on", to_string(x.shape()), count, first);
  }
  const Tensor y = ctx.empty({x.rows(), count}, storage), narrow_y = ctx.empty_narrow_copy(y, storage);
  ctx.launch(kernels::CopyColumns{
      .x_first = first, .y_first = 0, .count = count, .x = x.value(), .y = y, .narrow_y = narrow_y});
  const auto backward = [first, count, sink = x.gradient()](Context& c, const Tensor& dy) {
    c.launch(kernels::CopyColumns{
        .x_first = 0, .y_first = first, .count = count, .x = dy, .y = sink.accumulator(c.stream()), .add = true});
  };
  return ctx.record(y, x.layout(), {x}, backward).with_narrow_copy(narrow_y);
}

Var reshape(Context& ctx, const Var& x, Shape shape, LayoutPtr layout) {
  ctx.require_local("reshape", x);
  auto backward = [before = x.shape(), sink = x.gradient()](Context& c, const Tensor& dy) {
    sink.add(c.stream(), dy.reshape(before));
  };
  return ctx.record(x.value().reshape(std::move(shape)), std::move(layout), {x}, std::move(backward));
}

}  // namespace ds
