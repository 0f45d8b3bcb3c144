#include "kernels/base/cpu/gemm.h"

#include <algorithm>

#include "kernels/base/cpu/convert.h"
#include "kernels/base/cpu/micro_kernel.h"

namespace ds::kernels::cpu {
namespace {

constexpr int64_t kTaskMultiplyAdds = 1 << 20, kMostTaskRows = 512;
constexpr int64_t kLeftCols = 288;  // whole strips and whole panels of every micro-kernel

// The result cut into tasks. Any cut gives the same bits.
class Grid {
 public:
  static Grid for_packed(const CpuStream& stream, Matrix c, const Packed& b) {
    constexpr int64_t kTasksPerThread = 8;
    const int64_t col_parts = std::max<int64_t>(ceil_div(c.cols, block_cols(b.precision())), 1);
    const int64_t wanted =
        std::min(kTasksPerThread * stream.threads(), c.rows * c.cols * b.depth() / kTaskMultiplyAdds);
    const int64_t row_parts = std::max(ceil_div(wanted, col_parts), ceil_div(c.rows, kMostTaskRows));
    return {c, round_up(row_parts, wanted > 1 ? 2 : 1), col_parts};
  }

  // Each cut of the rows packs the right operand again, and each cut of the columns reads the left one again. So there
  // are only as many as keep the threads evenly busy, each across the longer side.
  static Grid for_packing(const CpuStream& stream, Matrix c, const Packed& b) {
    constexpr int64_t kEvenEnough = 6;  // tasks for each thread
    int64_t row_parts = ceil_div(c.rows, kMostTaskRows), col_parts = ceil_div(c.cols, block_cols(b.precision()));
    const int64_t most = std::min(kEvenEnough * stream.threads(), c.rows * c.cols * b.depth() / kTaskMultiplyAdds);
    while (row_parts * col_parts < most && row_parts * col_parts % stream.threads() != 0)
      ++(c.rows / row_parts > c.cols / col_parts ? row_parts : col_parts);
    return {c, row_parts, col_parts};
  }

  int64_t count() const { return rows_.count() * cols_.count(); }
  Range rows(int64_t task) const { return rows_[task % rows_.count()]; }
  Range cols(int64_t task) const { return cols_[task / rows_.count()]; }

 private:
  Grid(Matrix c, int64_t row_parts, int64_t col_parts)
      : cols_(Split::into({0, c.cols}, col_parts, micro_kernel().cols)),
        rows_(Split::into({0, c.rows}, row_parts, micro_kernel().rows)) {}

  Split cols_, rows_;
};

// `strip` starts at the first of `rows`. Strips are equal, since 4 + 4 rows are quicker than 6 + 2.
void multiply_strips(MultiplyStrip multiply_strip, Strip strip, int64_t rows) {
  const int64_t strips = ceil_div(rows, micro_kernel().rows), short_rows = rows / strips, long_strips = rows % strips;
  for (int64_t index = 0; index < strips; ++index) {
    strip.rows = short_rows + (index < long_strips ? 1 : 0);
    multiply_strip(strip);
    strip.a += strip.rows * strip.a_stride;
    strip.c += strip.rows * strip.c_stride;
    if (strip.addend != nullptr) strip.addend += strip.rows * strip.addend_stride;
    if (strip.row_scales != nullptr) strip.row_scales += strip.rows;
  }
}

// The left operand of a product that is cut into tasks. If several will use each row, it is narrowed once for all.
class LeftOperand {
 public:
  LeftOperand(CpuStream& stream, ConstMatrix a, const Packed& b) : a_(a), shape_(b) {
    const bool has_pairs = b.precision() == Precision::bf16 || b.precision() == Precision::int8;
    if (!has_pairs || b.cols() <= block_cols(b.precision()) || a.rows <= 2 * micro_kernel().rows) return;
    kernel_ = narrow_kernel(b.precision());
    stride_ = round_up(ceil_div(b.rows_of(0).size(), 2), kLineFloats);
    words_ = stream.allocate_array<float>(b.blocks() * a.rows * stride_);
    scales_ = stream.allocate_array<float>(b.blocks() * a.rows);
    stream.parallel_ranges(a.rows, a.cols, [&](Range rows) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t block = 0, at = row; block < b.blocks(); ++block, at += a.rows) {
          const Range depth = b.rows_of(block);
          scales_.as<float>()[at] =
              kernel_.narrow_row(a.row(row) + depth.begin, depth.size(), words_.as<float>() + at * stride_);
        }
      }
    });
  }

  // c = addend + these rows times one block, whose panels for the columns of c start at `panels`.
  void multiply_block(Range rows, int64_t block, float* panels, Addend addend, Matrix c, ReadAhead* ahead) const {
    const Range depth = shape_.rows_of(block);
    if (stride_ == 0) {
      return multiply(a_.row_range(rows).col_range(depth), Order::as_is,
                      Packed(panels, depth.size(), c.cols, shape_.precision()), {}, addend, c, ahead);
    }
    const int64_t at = block * a_.rows + rows.begin;
    multiply_strips(kernel_.multiply_words,
                    {.cols = c.cols,
                     .depth = ceil_div(depth.size(), 2),
                     .a = words_.as<float>() + at * stride_,
                     .a_stride = stride_,
                     .a_step = 1,
                     .b = panels,
                     .panel_stride = shape_.words(block) * micro_kernel().cols,
                     .addend = addend.data,
                     .addend_stride = addend.stride,
                     .c = c.data,
                     .c_stride = c.stride,
                     .row_scales = scales_.as<float>() + at,
                     .ahead = ahead},
                    c.rows);
  }

 private:
  ConstMatrix a_;
  Packed shape_;
  NarrowKernel kernel_{};
  int64_t stride_ = 0;
  Buffer words_, scales_;  // [blocks, rows, stride_] and [blocks, rows]
};

// Up to kLeftCols columns of `from` as the strips of a transposed left operand in bf16.
void pack_left_pairs(ConstMatrix from, float* to) {
  const MicroKernel& kernel = micro_kernel();
  const int64_t words = ceil_div(from.rows, 2), padded = round_up(from.cols, kernel.cols);
  alignas(64) int16_t pair[2][kLeftCols] = {};
  alignas(64) float joined[kLeftCols + kWidestPanel] = {};
  for (int64_t word = 0; word < words; ++word) {
    for (int64_t row = 2 * word + kRowsAhead; row < std::min(2 * word + kRowsAhead + 2, from.rows); ++row)
      prefetch_run(from.row(row), from.cols * int64_t{sizeof(float)});
    narrow(from.row(2 * word), from.cols, DType::bf16, pair[0]);
    if (2 * word + 1 < from.rows) {
      narrow(from.row(2 * word + 1), from.cols, DType::bf16, pair[1]);
    } else {
      std::fill_n(pair[1], kLeftCols, 0);
    }
    kernel.join_halves(pair[0], pair[1], padded, joined, kernel.cols);
    kernel.spread_left(joined, from.cols, to + word * kernel.rows, words * kernel.rows);
  }
}

// For the part of b that will be packed next, while `c` is computed.
ReadAhead read_ahead(const Factor& b, Order order, Range depth, Range cols, Matrix c) {
  const Range stored_rows = order == Order::as_is ? depth : cols, stored_cols = order == Order::as_is ? cols : depth;
  const auto size = static_cast<int64_t>(size_of(b.view.dtype));
  const int64_t tiles = ceil_div(c.rows, micro_kernel().rows) * ceil_div(c.cols, micro_kernel().cols);
  return {b.at(stored_rows.begin, stored_cols.begin), stored_rows.size(), stored_cols.size() * size, b.stride * size,
          tiles};
}

void assign(Addend addend, Matrix c) {
  for (int64_t r = 0; r < c.rows; ++r) {
    for (int64_t n = 0; n < c.cols; ++n) c.row(r)[n] = addend.data ? addend.data[r * addend.stride + n] : 0.0F;
  }
}

}  // namespace

void multiply(ConstMatrix a, Order order, const Packed& b, Corner corner, Addend addend, Matrix c, ReadAhead* ahead) {
  const MicroKernel& kernel = micro_kernel();
  const auto multiply_strip =
      b.precision() == Precision::fp32 ? kernel.multiply : narrow_kernel(b.precision()).multiply;
  const int64_t most_cols = block_cols(b.precision());
  const bool transposed = order == Order::transposed;
  const Range depth = Range{0, transposed ? a.rows : a.cols} + corner.row;
  if (depth.size() == 0) return assign(addend, c);
  if (c.rows == 0) return;
  Strip strip = {
      .a_stride = transposed ? 1 : a.stride, .a_step = transposed ? a.stride : 1, .c_stride = c.stride, .ahead = ahead};
  for (int64_t block = b.block_of(depth.begin); block <= b.block_of(depth.end - 1); ++block) {
    const Range stored = b.rows_of(block), used = stored & depth;
    strip.depth = used.size();
    strip.panel_stride = b.words(block) * kernel.cols;
    strip.addend_stride = addend.stride;
    for (int64_t col = 0; col < c.cols; col += most_cols) {
      strip.cols = std::min(most_cols, c.cols - col);
      strip.b = b.panel(block, corner.col + col) + (used.begin - stored.begin) * kernel.cols;
      strip.a = a.data + (used.begin - depth.begin) * strip.a_step;
      strip.addend = addend.from(0, col).data;
      strip.c = c.data + col;
      multiply_strips(multiply_strip, strip, c.rows);
    }
    addend = Addend::of(c);
  }
}

void multiply(CpuStream& stream, ConstMatrix a, const Packed& b, Addend addend, Matrix c) {
  if (a.cols == 0) return assign(addend, c);
  const LeftOperand left(stream, a, b);
  const Grid grid = Grid::for_packed(stream, c, b);
  stream.parallel_for(grid.count(), [&](int64_t task) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    const Matrix mine = c.row_range(rows).col_range(cols);
    for (int64_t block = 0; block < b.blocks(); ++block) {
      left.multiply_block(rows, block, b.panel(block, cols.begin),
                          block == 0 ? addend.from(rows.begin, cols.begin) : Addend::of(mine), mine, nullptr);
    }
  });
}

void multiply(CpuStream& stream, ConstMatrix a, const Factor& b, Order order, Precision precision, Addend addend,
              Matrix c) {
  if (a.cols == 0) return assign(addend, c);
  const Packed whole(nullptr, a.cols, c.cols, precision);
  const LeftOperand left(stream, a, whole);
  const Grid grid = Grid::for_packing(stream, c, whole);
  const int64_t block_size = Packed::size(whole.rows_of(0).size(), std::min(c.cols, block_cols(precision)), precision);
  stream.parallel_for_with_scratch(grid.count(), block_size, [&](int64_t task, float* scratch) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    const Matrix mine = c.row_range(rows).col_range(cols);
    for (int64_t block = 0; block < whole.blocks(); ++block) {
      pack_part(b, order, precision, whole.rows_of(block), cols, scratch);
      ReadAhead ahead;
      if (block + 1 < whole.blocks()) {
        ahead = read_ahead(b, order, whole.rows_of(block + 1), cols, mine);
      } else if (task + 1 < grid.count()) {  // a thread's tasks mostly follow each other
        ahead = read_ahead(b, order, whole.rows_of(0), grid.cols(task + 1), mine);
      }
      left.multiply_block(rows, block, scratch, block == 0 ? addend.from(rows.begin, cols.begin) : Addend::of(mine),
                          mine, &ahead);
    }
  });
}

// Reading down the columns of `a` would use a few floats of each cache line, so both operands are packed, a slab of
// rows at a time.
void add_transposed_product(CpuStream& stream, ConstMatrix a, ConstMatrix b, Matrix c, Precision precision) {
  const MicroKernel& kernel = micro_kernel();
  const bool wide = precision == Precision::fp32;
  const MultiplyStrip multiply_strip = wide ? kernel.multiply : narrow_kernel(precision).multiply_words;
  const auto pack_left = wide ? kernel.pack_left : pack_left_pairs;
  const int64_t most_rows = wide ? 3 * kBlockDepth : 2 * kNarrowDepth;
  const Split slabs = Split::at_most({0, a.rows}, most_rows);
  const Split a_cols = Split::at_most({0, a.cols}, kLeftCols, kernel.rows);
  const int64_t padded_a_cols = round_up(a.cols, kernel.rows);
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    const ConstMatrix left = a.row_range(slabs[slab]);
    const Buffer b_memory = stream.allocate_array<float>(Packed::size(left.rows, b.cols, precision));
    const Packed right(b_memory.as<float>(), left.rows, b.cols, precision);
    const Buffer a_memory = stream.allocate_array<float>(right.blocks() * right.words(0) * padded_a_cols);
    const auto left_strip = [&](int64_t block, int64_t row) {
      return a_memory.as<float>() + block * right.words(0) * padded_a_cols + row * right.words(block);
    };
    pack(stream, b.row_range(slabs[slab]), Order::as_is, right);
    stream.parallel_for(right.blocks() * a_cols.count(), [&](int64_t task) {
      const int64_t block = task / a_cols.count();
      const Range cols = a_cols[task % a_cols.count()];
      pack_left(left.row_range(right.rows_of(block)).col_range(cols), left_strip(block, cols.begin));
    });
    const Grid grid = Grid::for_packed(stream, c, right);
    stream.parallel_for(grid.count(), [&](int64_t task) {
      const Range rows = grid.rows(task), cols = grid.cols(task);
      for (int64_t block = 0; block < right.blocks(); ++block) {
        for (int64_t row = rows.begin; row < rows.end; row += kernel.rows) {
          multiply_strip({.rows = std::min(kernel.rows, rows.end - row),
                          .cols = cols.size(),
                          .depth = right.words(block),
                          .a = left_strip(block, row),
                          .a_stride = 1,
                          .a_step = kernel.rows,
                          .b = right.panel(block, cols.begin),
                          .panel_stride = right.words(block) * kernel.cols,
                          .addend = c.row(row) + cols.begin,
                          .addend_stride = c.stride,
                          .c = c.row(row) + cols.begin,
                          .c_stride = c.stride});
        }
      }
    });
  }
}

}  // namespace ds::kernels::cpu
