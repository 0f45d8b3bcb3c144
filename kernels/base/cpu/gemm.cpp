#include "kernels/base/cpu/gemm.h"

#include <algorithm>
#include <vector>

#include "common/transpose.h"
#include "kernels/base/cpu/micro_kernel.h"

namespace ds::kernels::cpu {
namespace {

// A strip of the left operand stays in the first-level cache while a block of the right one, 256 KiB at most, streams
// from the second.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockCols = 256;

constexpr int64_t block_depth(Precision precision) { return precision == Precision::fp32 ? kBlockDepth : kNarrowDepth; }
constexpr int64_t block_cols(Precision precision) { return precision == Precision::int8 ? 2 * kBlockCols : kBlockCols; }

// The result cut into tasks. Any cut gives the same bits.
class Grid {
 public:
  Grid(const CpuStream& stream, Matrix c, const Packed& b)
      : cols_(Split::at_most({0, c.cols}, block_cols(b.precision()), micro_kernel().cols)),
        rows_(Split::into({0, c.rows}, 1)) {
    constexpr int64_t kTasksPerThread = 8, kTaskMultiplyAdds = 1 << 20, kMostRows = 512;
    const int64_t wanted =
        std::min(kTasksPerThread * stream.threads(), c.rows * c.cols * b.depth() / kTaskMultiplyAdds);
    const int64_t row_parts =
        std::max(ceil_div(wanted, std::max<int64_t>(cols_.count(), 1)), ceil_div(c.rows, kMostRows));
    rows_ = Split::into({0, c.rows}, round_up(row_parts, wanted > 1 ? 2 : 1), micro_kernel().rows);
  }

  int64_t count() const { return rows_.count() * cols_.count(); }
  Range rows(int64_t task) const { return rows_[task % rows_.count()]; }
  Range cols(int64_t task) const { return cols_[task / rows_.count()]; }

 private:
  Split cols_, rows_;
};

void pack_floats(ConstMatrix from, Order order, Range rows, Range cols, float* panels) {
  if (order == Order::as_is) {
    micro_kernel().pack(from.row_range(rows).col_range(cols), panels);
  } else {
    micro_kernel().pack_transposed(from.row_range(cols).col_range(rows), panels);
  }
}

void pack_block(ConstMatrix from, Order order, const Packed& to, int64_t block, Range cols) {
  const Range rows = to.rows_of(block);
  if (to.precision() == Precision::fp32) return pack_floats(from, order, rows, cols, to.panel(block, cols.begin));
  const int64_t width = micro_kernel().cols;
  std::vector<float> panel(round_up(rows.size(), 2) * width);
  for (int64_t col = cols.begin; col < cols.end; col += width) {
    pack_floats(from, order, rows, Range{col, col + width} & cols, panel.data());
    narrow_kernel(to.precision()).narrow(panel.data(), rows.size(), to.panel(block, col));
  }
}

// to = from^T
void transpose(CpuStream& stream, ConstMatrix from, Matrix to) {
  const Split cols = Split::at_most({0, from.cols}, kLineFloats, kLineFloats);
  stream.parallel_for(cols.count(), [&](int64_t task) {
    const Range mine = cols[task];
    transpose_floats(from.data + mine.begin, from.stride, from.rows, mine.size(), to.row(mine.begin), to.stride);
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
    multiply(stream, left, b.row_range(slabs[slab]), Addend::of(c), c, precision);
  }
}

void assign(Addend addend, Matrix c) {
  for (int64_t r = 0; r < c.rows; ++r) {
    for (int64_t n = 0; n < c.cols; ++n) c.row(r)[n] = addend.data ? addend.data[r * addend.stride + n] : 0.0F;
  }
}

}  // namespace

Packed::Packed(float* data, int64_t depth, int64_t cols, Precision precision)
    : data_(data),
      depth_(depth),
      cols_(cols),
      padded_cols_(round_up(cols, micro_kernel().cols)),
      block_depth_(depth == 0 ? 1 : ceil_div(depth, ceil_div(depth, block_depth(precision)))),
      precision_(precision) {}

int64_t Packed::size(int64_t depth, int64_t cols, Precision precision) {
  const Packed layout(nullptr, depth, cols, precision);
  return depth == 0 ? 0 : layout.offset(layout.blocks() - 1, layout.padded_cols_);
}

void pack(ConstMatrix from, Order order, const Packed& to) {
  for (int64_t block = 0; block < to.blocks(); ++block) pack_block(from, order, to, block, {0, to.cols()});
}

void pack(CpuStream& stream, ConstMatrix from, Order order, const Packed& to) {
  const Split cols = Split::at_most({0, to.cols()}, kBlockCols, micro_kernel().cols);
  stream.parallel_for(to.blocks() * cols.count(), [&](int64_t task) {
    pack_block(from, order, to, task / cols.count(), cols[task % cols.count()]);
  });
}

void multiply(ConstMatrix a, Order order, const Packed& b, Corner corner, Addend addend, Matrix c) {
  const MicroKernel& kernel = micro_kernel();
  const auto multiply_strip =
      b.precision() == Precision::fp32 ? kernel.multiply : narrow_kernel(b.precision()).multiply;
  const int64_t most_cols = block_cols(b.precision());
  const bool transposed = order == Order::transposed;
  const Range depth = Range{0, transposed ? a.rows : a.cols} + corner.row;
  if (depth.size() == 0) return assign(addend, c);
  if (c.rows == 0) return;
  // Equal strips, since 4 + 4 rows are quicker than 6 + 2.
  const int64_t strips = ceil_div(c.rows, kernel.rows), short_rows = c.rows / strips, long_strips = c.rows % strips;
  Strip strip = {.a_stride = transposed ? 1 : a.stride, .a_step = transposed ? a.stride : 1, .c_stride = c.stride};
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
  const Grid grid(stream, c, b);
  stream.parallel_for(grid.count(), [&](int64_t task) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    multiply(a.row_range(rows), Order::as_is, b, {.col = cols.begin}, addend.from(rows.begin, cols.begin),
             c.row_range(rows).col_range(cols));
  });
}

void multiply(CpuStream& stream, ConstMatrix a, ConstMatrix b, Addend addend, Matrix c, Precision precision) {
  const Buffer memory = stream.allocate_array<float>(Packed::size(b.rows, b.cols, precision));
  const Packed packed(memory.as<float>(), b.rows, b.cols, precision);
  pack(stream, b, Order::as_is, packed);
  multiply(stream, a, packed, addend, c);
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
    const Grid grid(stream, c, right);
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
