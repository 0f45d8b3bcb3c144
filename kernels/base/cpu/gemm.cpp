#include "kernels/base/cpu/gemm.h"

#include <algorithm>

#include "kernels/base/cpu/micro_kernel.h"

namespace ds::kernels::cpu {
namespace {

constexpr int64_t kTaskMultiplyAdds = 1 << 20, kMostTaskRows = 512;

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

// to = from^T
void transpose(CpuStream& stream, ConstMatrix from, Matrix to) {
  const Split cols = Split::at_most({0, from.cols}, 4 * kLineFloats, kLineFloats);
  stream.parallel_for(cols.count(), [&](int64_t task) {
    micro_kernel().transpose(from.col_range(cols[task]), to.row_range(cols[task]));
  });
}

// A narrow kernel reads its left operand along the depth.
void add_narrow_transposed_product(CpuStream& stream, ConstMatrix a, ConstMatrix b, Matrix c, Precision precision) {
  constexpr int64_t kSlabRows = 2 * kNarrowDepth;
  const Split slabs = Split::at_most({0, a.rows}, kSlabRows);
  const int64_t stride = spread_stride(std::min(a.rows, kSlabRows));
  const Buffer memory = stream.allocate_array<float>(a.cols * stride);
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    const Matrix left{memory.as<float>(), a.cols, slabs[slab].size(), stride};
    transpose(stream, a.row_range(slabs[slab]), left);
    multiply(stream, left, b.row_range(slabs[slab]), Order::as_is, precision, Addend::of(c), c);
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
  const auto multiply_strip = b.precision() == Precision::fp32 ? kernel.multiply : narrow_kernel(b.precision());
  const int64_t most_cols = block_cols(b.precision());
  const bool transposed = order == Order::transposed;
  const Range depth = Range{0, transposed ? a.rows : a.cols} + corner.row;
  if (depth.size() == 0) return assign(addend, c);
  if (c.rows == 0) return;
  // Equal strips, since 4 + 4 rows are quicker than 6 + 2.
  const int64_t strips = ceil_div(c.rows, kernel.rows), short_rows = c.rows / strips, long_strips = c.rows % strips;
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
      for (int64_t index = 0, row = 0; index < strips; ++index, row += strip.rows) {
        strip.rows = short_rows + (index < long_strips ? 1 : 0);
        strip.a = a.data + row * strip.a_stride + (used.begin - depth.begin) * strip.a_step;
        strip.addend = addend.from(row, col).data;
        strip.c = c.row(row) + col;
        multiply_strip(strip);
      }
    }
    addend = Addend::of(c);
  }
}

void multiply(CpuStream& stream, ConstMatrix a, const Packed& b, Addend addend, Matrix c) {
  const Grid grid = Grid::for_packed(stream, c, b);
  stream.parallel_for(grid.count(), [&](int64_t task) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    multiply(a.row_range(rows), Order::as_is, b, {.col = cols.begin}, addend.from(rows.begin, cols.begin),
             c.row_range(rows).col_range(cols));
  });
}

void multiply(CpuStream& stream, ConstMatrix a, const Factor& b, Order order, Precision precision, Addend addend,
              Matrix c) {
  if (a.cols == 0) return assign(addend, c);
  const Packed whole(nullptr, a.cols, c.cols, precision);
  const Grid grid = Grid::for_packing(stream, c, whole);
  const int64_t block_size = Packed::size(whole.rows_of(0).size(), std::min(c.cols, block_cols(precision)), precision);
  stream.parallel_for_with_scratch(grid.count(), block_size, [&](int64_t task, float* scratch) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    const Matrix mine = c.row_range(rows).col_range(cols);
    for (int64_t block = 0; block < whole.blocks(); ++block) {
      const Range depth = whole.rows_of(block);
      pack_part(b, order, precision, depth, cols, scratch);
      ReadAhead ahead;
      if (block + 1 < whole.blocks()) {
        ahead = read_ahead(b, order, whole.rows_of(block + 1), cols, mine);
      } else if (task + 1 < grid.count()) {  // a thread's tasks mostly follow each other
        ahead = read_ahead(b, order, whole.rows_of(0), grid.cols(task + 1), mine);
      }
      multiply(a.row_range(rows).col_range(depth), Order::as_is, Packed(scratch, depth.size(), cols.size(), precision),
               {}, block == 0 ? addend.from(rows.begin, cols.begin) : Addend::of(mine), mine, &ahead);
    }
  });
}

// Reading down the columns of `a` would use a few floats of each cache line, so both operands are packed, a slab of
// rows at a time.
void add_transposed_product(CpuStream& stream, ConstMatrix a, ConstMatrix b, Matrix c, Precision precision) {
  if (precision != Precision::fp32) return add_narrow_transposed_product(stream, a, b, c, precision);
  constexpr int64_t kSlabRows = 3 * kBlockDepth;
  const MicroKernel& kernel = micro_kernel();
  const Split slabs = Split::at_most({0, a.rows}, kSlabRows);
  const Split a_cols = Split::at_most({0, a.cols}, kBlockCols, kernel.rows);
  const int64_t padded_a_cols = round_up(a.cols, kernel.rows), slab_rows = std::min(a.rows, kSlabRows);
  const Buffer a_memory = stream.allocate_array<float>(slab_rows * padded_a_cols);
  const Buffer b_memory = stream.allocate_array<float>(Packed::size(slab_rows, b.cols));
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    const ConstMatrix left = a.row_range(slabs[slab]);
    const Packed right(b_memory.as<float>(), left.rows, b.cols);
    const auto left_strip = [&](Range depth, int64_t row) {
      return a_memory.as<float>() + depth.begin * padded_a_cols + row * depth.size();
    };
    pack(stream, b.row_range(slabs[slab]), Order::as_is, right);
    stream.parallel_for(right.blocks() * a_cols.count(), [&](int64_t task) {
      const Range depth = right.rows_of(task / a_cols.count()), cols = a_cols[task % a_cols.count()];
      kernel.pack_left(left.row_range(depth).col_range(cols), left_strip(depth, cols.begin));
    });
    const Grid grid = Grid::for_packed(stream, c, right);
    stream.parallel_for(grid.count(), [&](int64_t task) {
      const Range rows = grid.rows(task), cols = grid.cols(task);
      for (int64_t block = 0; block < right.blocks(); ++block) {
        const Range depth = right.rows_of(block);
        for (int64_t row = rows.begin; row < rows.end; row += kernel.rows) {
          kernel.multiply({.rows = std::min(kernel.rows, rows.end - row),
                           .cols = cols.size(),
                           .depth = depth.size(),
                           .a = left_strip(depth, row),
                           .a_stride = 1,
                           .a_step = kernel.rows,
                           .b = right.panel(block, cols.begin),
                           .panel_stride = depth.size() * kernel.cols,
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
