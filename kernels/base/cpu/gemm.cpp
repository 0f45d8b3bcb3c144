#include "kernels/base/cpu/gemm.h"

#include <algorithm>

#include "kernels/base/cpu/micro_kernel.h"

namespace ds::kernels::cpu {
namespace {

// A strip of the left operand stays in the first-level cache while a block of the right one, 256 KiB at most, streams
// from the second.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockCols = 256;

// The result cut into tasks. Any cut gives the same bits.
class Grid {
 public:
  Grid(const CpuStream& stream, Matrix c, int64_t depth)
      : cols_(Split::at_most({0, c.cols}, kBlockCols, micro_kernel().cols)), rows_(Split::into({0, c.rows}, 1)) {
    constexpr int64_t kTasksPerThread = 8, kTaskMultiplyAdds = 1 << 20, kMostRows = 512;
    const int64_t wanted = std::min(kTasksPerThread * stream.threads(), c.rows * c.cols * depth / kTaskMultiplyAdds);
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

void pack_block(ConstMatrix from, Order order, const Packed& to, int64_t block, Range cols) {
  float* panels = to.panel(block, cols.begin);
  if (order == Order::as_is) {
    micro_kernel().pack(from.row_range(to.rows_of(block)).col_range(cols), panels);
  } else {
    micro_kernel().pack_transposed(from.row_range(cols).col_range(to.rows_of(block)), panels);
  }
}

void assign(Addend addend, Matrix c) {
  for (int64_t r = 0; r < c.rows; ++r) {
    for (int64_t n = 0; n < c.cols; ++n) c.row(r)[n] = addend.data ? addend.data[r * addend.stride + n] : 0.0F;
  }
}

}  // namespace

Packed::Packed(float* data, int64_t depth, int64_t cols)
    : data_(data),
      depth_(depth),
      cols_(cols),
      padded_cols_(round_up(cols, micro_kernel().cols)),
      block_depth_(depth == 0 ? 1 : ceil_div(depth, ceil_div(depth, kBlockDepth))) {}

int64_t Packed::size(int64_t depth, int64_t cols) { return depth * round_up(cols, micro_kernel().cols); }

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
    strip.panel_stride = stored.size() * kernel.cols;
    strip.addend_stride = addend.stride;
    for (int64_t col = 0; col < c.cols; col += kBlockCols) {
      strip.cols = std::min(kBlockCols, c.cols - col);
      strip.b = b.panel(block, corner.col + col) + (used.begin - stored.begin) * kernel.cols;
      for (int64_t index = 0, row = 0; index < strips; ++index, row += strip.rows) {
        strip.rows = short_rows + (index < long_strips ? 1 : 0);
        strip.a = a.data + row * strip.a_stride + (used.begin - depth.begin) * strip.a_step;
        strip.addend = addend.from(row, col).data;
        strip.c = c.row(row) + col;
        kernel.multiply(strip);
      }
    }
    addend = Addend::of(c);
  }
}

void multiply(CpuStream& stream, ConstMatrix a, const Packed& b, Addend addend, Matrix c) {
  const Grid grid(stream, c, b.depth());
  stream.parallel_for(grid.count(), [&](int64_t task) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    multiply(a.row_range(rows), Order::as_is, b, {.col = cols.begin}, addend.from(rows.begin, cols.begin),
             c.row_range(rows).col_range(cols));
  });
}

void multiply(CpuStream& stream, ConstMatrix a, ConstMatrix b, Addend addend, Matrix c) {
  const Buffer memory = stream.allocate_array<float>(Packed::size(b.rows, b.cols));
  const Packed packed(memory.as<float>(), b.rows, b.cols);
  pack(stream, b, Order::as_is, packed);
  multiply(stream, a, packed, addend, c);
}

// Reading down the columns of `a` would use a few floats of each cache line, so both operands are packed, a slab of
// rows at a time.
void add_transposed_product(CpuStream& stream, ConstMatrix a, ConstMatrix b, Matrix c) {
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
    const Grid grid(stream, c, left.rows);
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
