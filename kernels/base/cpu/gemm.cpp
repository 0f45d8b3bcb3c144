#include "kernels/base/cpu/gemm.h"

#include <algorithm>

#include "kernels/base/cpu/left_words.h"
#include "kernels/base/cpu/strips.h"

namespace ds::kernels::cpu {
namespace {

constexpr int64_t kTaskMultiplyAdds = 1 << 20, kMostTaskRows = 512;
constexpr int64_t kLeftCols = 288;  // whole strips and whole panels of every micro-kernel

// The result cut into tasks. Any cut gives the same bits.
class Grid {
 public:
  static Grid for_packed(const CpuStream& stream, Matrix c, const Packed& b) {
    constexpr int64_t kTasksPerThread = 8;
    const int64_t col_parts = std::max<int64_t>(ceil_div(c.cols, product_kernel(b.precision()).block_cols), 1);
    const int64_t wanted =
        std::min(kTasksPerThread * stream.threads(), c.rows * c.cols * b.depth() / kTaskMultiplyAdds);
    const int64_t row_parts = std::max(ceil_div(wanted, col_parts), ceil_div(c.rows, kMostTaskRows));
    return {c, b, round_up(row_parts, wanted > 1 ? 2 : 1), col_parts};
  }

  // Each cut of the rows packs the right operand again, and each cut of the columns reads the left one again. So there
  // are only as many as keep the threads evenly busy, each across the longer side.
  static Grid for_packing(const CpuStream& stream, Matrix c, const Packed& b) {
    constexpr int64_t kEvenEnough = 6;  // tasks for each thread
    const ProductKernel& kernel = product_kernel(b.precision());
    // With few rows, a thread's wait for its first block counts, since nothing has read that one ahead.
    constexpr int64_t kFewRows = 256, kNarrowCols = 128;
    const bool waits_for_memory = c.rows <= kFewRows && kernel.narrow_row != nullptr;
    int64_t row_parts = ceil_div(c.rows, kMostTaskRows),
            col_parts = ceil_div(c.cols, waits_for_memory ? kNarrowCols : kernel.block_cols);
    const int64_t most = std::min(kEvenEnough * stream.threads(), c.rows * c.cols * b.depth() / kTaskMultiplyAdds);
    while (row_parts * col_parts < most && row_parts * col_parts % stream.threads() != 0)
      ++(c.rows / row_parts > c.cols / col_parts ? row_parts : col_parts);
    return {c, b, row_parts, col_parts};
  }

  int64_t count() const { return rows_.count() * cols_.count(); }
  bool tasks_share_rows() const { return cols_.count() > 1; }
  Range rows(int64_t task) const { return rows_[task % rows_.count()]; }
  Range cols(int64_t task) const { return cols_[task / rows_.count()]; }

  // A task's part of the result. If that has no memory, it is in `scratch`.
  Matrix part(int64_t task, float* scratch) const {
    if (c_.data != nullptr) return c_.row_range(rows(task)).col_range(cols(task));
    return {scratch, rows(task).size(), cols(task).size(), spread_stride(cols(task).size())};
  }
  int64_t scratch_size() const {
    return c_.data != nullptr || count() == 0 ? 0 : rows_.longest() * spread_stride(cols_.longest());
  }

 private:
  Grid(Matrix c, const Packed& b, int64_t row_parts, int64_t col_parts)
      : c_(c),
        cols_(Split::into({0, c.cols}, col_parts, micro_kernel().cols)),
        rows_(Split::into({0, c.rows}, row_parts, product_kernel(b.precision()).rows)) {}

  Matrix c_;
  Split cols_, rows_;
};

// For an `a` that is as deep as the panels. Unless it is ready, a few strips at a time are narrowed on the stack.
template <class After>
void multiply_block(const Factor& a, Order order, Precision precision, const Panels& b, Addend addend, Matrix c,
                    ReadAhead* ahead, const After& after) {
  const ProductKernel& kernel = product_kernel(precision);
  const bool transposed = order == Order::transposed;
  if (kernel.narrow_row == nullptr) {
    const ReadyRows floats{a.floats().data, transposed ? 1 : a.stride, transposed ? a.stride : 1};
    return multiply_strips(kernel, floats, b, addend, c, ahead, after);
  }
  constexpr int64_t kMostRows = 48, kColsToHideReading = 256;
  alignas(64) float memory[kMostRows * spread_stride(kNarrowDepth / 2)];
  RowScale scales[kMostRows];
  const LeftWords words{memory, spread_stride(b.depth), scales};
  const int64_t at_once = transposed ? kMostRows / kernel.rows * kernel.rows : kernel.rows;
  const Split groups = Split::at_most({0, c.rows}, at_once, transposed ? kLineFloats : kernel.granule);
  for (int64_t index = 0; index < groups.count(); ++index) {
    const Range rows = groups[index];
    ReadyRows ready = words.ready();
    if (transposed) {
      narrow_columns(a.col_range(rows), words);
    } else if (is_words(a.row_range(rows), precision)) {
      ready = {reinterpret_cast<const float*>(a.at(rows.begin, 0)), a.stride / 2};
    } else {
      narrow_rows(a.row_range(rows), precision, words);
    }
    const bool reads_next = ahead == nullptr && !transposed && c.cols >= kColsToHideReading && rows.end < c.rows;
    ReadAhead next;
    if (reads_next)
      next = read_ahead(a, groups[index + 1], {0, a.view.cols},
                        read_ahead_steps(kernel, rows.size(), c.cols, a.view.cols));
    multiply_strips(kernel, ready, b, addend.from(rows.begin, 0), c.row_range(rows), reads_next ? &next : ahead,
                    [&](Range done) { after(done + rows.begin); });
  }
}

// Room for the words of all blocks of a left operand.
class WordBlocks {
 public:
  WordBlocks() = default;
  WordBlocks(CpuStream& stream, const Packed& right, int64_t rows)
      : rows_(rows), stride_(LeftWords::stride_for(product_kernel(right.precision()), right.rows_of(0).size())) {
    const int64_t spare_rows = product_kernel(right.precision()).granule;
    words_ = stream.allocate_array<float>((right.blocks() * rows + spare_rows) * stride_);
    scales_ = stream.allocate_array<RowScale>(right.blocks() * rows);
  }

  bool empty() const { return rows_ == 0; }
  LeftWords at(int64_t block, int64_t row) const {
    return LeftWords{words_.as<float>(), stride_, scales_.as<RowScale>()}.from_row(block * rows_ + row);
  }
  ReadyRows ready(int64_t block, int64_t row) const { return at(block, row).ready(); }

 private:
  int64_t rows_ = 0, stride_ = 0;
  Buffer words_, scales_;
};

// The left operand of a product that is cut into tasks. If several will use each row, it is narrowed once for all.
class LeftOperand {
 public:
  LeftOperand(CpuStream& stream, const Factor& a, const Packed& b, const Grid& grid, const WhenWhole& then)
      : a_(a), shape_(b), kernel_(product_kernel(b.precision())), then_(then) {
    if (kernel_.narrow_row == nullptr || !grid.tasks_share_rows() || a.view.rows == 0 || is_words(a, b.precision()))
      return;
    words_ = WordBlocks(stream, b, a.view.rows);
    stream.parallel_ranges(a.view.rows, a.view.cols, [&](Range rows) {
      for (int64_t block = 0; block < b.blocks(); ++block)
        narrow_rows(a.row_range(rows).col_range(b.rows_of(block)), b.precision(), words_.at(block, rows.begin));
    });
  }

  // Adds one block's terms to `mine`, a part of the result, or for the first block sets it. Its panels for those
  // columns start at `panels`.
  void multiply(Range rows, Range cols, int64_t block, const float* panels, Addend addend, Matrix mine,
                ReadAhead* ahead) const {
    const Addend before = block == 0 ? addend.from(rows.begin, cols.begin) : Addend::of(mine);
    const Panels b = whole_panels(shape_, block, panels);
    const auto after = [&](Range done) {
      if (then_ && block + 1 == shape_.blocks()) then_(done + rows.begin, cols, mine.row_range(done));
    };
    if (!words_.empty())
      return multiply_strips(kernel_, words_.ready(block, rows.begin), b, before, mine, ahead, after);
    multiply_block(a_.row_range(rows).col_range(shape_.rows_of(block)), Order::as_is, shape_.precision(), b, before,
                   mine, ahead, after);
  }

 private:
  Factor a_;
  Packed shape_;
  const ProductKernel& kernel_;
  const WhenWhole& then_;
  WordBlocks words_;
};

void assign(Addend addend, Matrix c) {
  for (int64_t r = 0; r < c.rows; ++r) {
    for (int64_t n = 0; n < c.cols; ++n) c.row(r)[n] = addend.data ? addend.data[r * addend.stride + n] : 0.0F;
  }
}

// A product of no depth.
void assign(CpuStream& stream, Addend addend, Matrix c, const WhenWhole& then) {
  const Buffer memory = stream.allocate_array<float>(c.data == nullptr ? c.rows * c.stride : 0);
  if (c.data == nullptr) c.data = memory.as<float>();
  assign(addend, c);
  if (then) then({0, c.rows}, {0, c.cols}, c);
}

// Reading down the columns of `a` would use a few floats of each cache line, so it is packed too.
void add_transposed_floats(CpuStream& stream, ConstMatrix a, const Packed& b, Matrix c) {
  const MicroKernel& kernel = micro_kernel();
  const Split a_cols = Split::at_most({0, a.cols}, kLeftCols, kernel.rows);
  const int64_t padded_a_cols = round_up(a.cols, kernel.rows);
  const Buffer memory = stream.allocate_array<float>(b.blocks() * b.words(0) * padded_a_cols);
  const auto left_strip = [&](int64_t block, int64_t row) {
    return memory.as<float>() + block * b.words(0) * padded_a_cols + row * b.words(block);
  };
  stream.parallel_for(b.blocks() * a_cols.count(), [&](int64_t task) {
    const int64_t block = task / a_cols.count();
    const Range cols = a_cols[task % a_cols.count()];
    kernel.pack_left(a.row_range(b.rows_of(block)).col_range(cols), left_strip(block, cols.begin));
  });
  const Grid grid = Grid::for_packed(stream, c, b);
  stream.parallel_for(grid.count(), [&](int64_t task) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    for (int64_t block = 0; block < b.blocks(); ++block) {
      const Panels panels = whole_panels(b, block, b.panel(block, cols.begin));
      for (int64_t row = rows.begin; row < rows.end; row += kernel.rows) {
        const Matrix part = c.row_range(Range{row, row + kernel.rows} & rows).col_range(cols);
        multiply_strips(product_kernel(Precision::fp32), {left_strip(block, row), 1, kernel.rows}, panels,
                        Addend::of(part), part, nullptr, [](Range /*done*/) {});
      }
    }
  });
}

void add_transposed_words(CpuStream& stream, const Factor& a, const Packed& b, Matrix c) {
  const WordBlocks words(stream, b, c.rows);
  const Split a_cols = Split::at_most({0, c.rows}, kBlockCols, kWidestPanel);
  stream.parallel_for(b.blocks() * a_cols.count(), [&](int64_t task) {
    const int64_t block = task / a_cols.count();
    const Range cols = a_cols[task % a_cols.count()];
    narrow_columns(a.row_range(b.rows_of(block)).col_range(cols), words.at(block, cols.begin));
  });
  const Grid grid = Grid::for_packed(stream, c, b);
  stream.parallel_for(grid.count(), [&](int64_t task) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    const Matrix mine = c.row_range(rows).col_range(cols);
    for (int64_t block = 0; block < b.blocks(); ++block) {
      multiply_strips(product_kernel(b.precision()), words.ready(block, rows.begin),
                      whole_panels(b, block, b.panel(block, cols.begin)), Addend::of(mine), mine, nullptr,
                      [](Range /*done*/) {});
    }
  });
}

}  // namespace

void multiply(const Factor& a, Order order, const Packed& b, Corner corner, Addend addend, Matrix c, ReadAhead* ahead) {
  const ProductKernel& kernel = product_kernel(b.precision());
  const int64_t panel_cols = micro_kernel().cols;
  const bool transposed = order == Order::transposed;
  const Range depth = Range{0, transposed ? a.view.rows : a.view.cols} + corner.row;
  if (depth.size() == 0) return assign(addend, c);
  for (int64_t block = b.block_of(depth.begin); block <= b.block_of(depth.end - 1); ++block) {
    const Range stored = b.rows_of(block), used = stored & depth;
    const Factor part = transposed ? a.row_range(used + -depth.begin) : a.col_range(used + -depth.begin);
    for (int64_t col = 0; col < c.cols; col += kernel.block_cols) {
      const Panels panels{b.panel(block, corner.col + col) + (used.begin - stored.begin) * panel_cols,
                          b.words(block) * panel_cols, kernel.words(used.size())};
      multiply_block(part, order, b.precision(), panels, addend.from(0, col),
                     c.col_range(Range{col, col + kernel.block_cols} & Range{0, c.cols}), ahead, [](Range /*done*/) {});
    }
    addend = Addend::of(c);
  }
}

void multiply(CpuStream& stream, const Factor& a, const Packed& b, Addend addend, Matrix c, const WhenWhole& then) {
  if (a.view.cols == 0) return assign(stream, addend, c, then);
  const Grid grid = Grid::for_packed(stream, c, b);
  const LeftOperand left(stream, a, b, grid, then);
  stream.parallel_for_with_scratch(grid.count(), grid.scratch_size(), [&](int64_t task, float* scratch) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    for (int64_t block = 0; block < b.blocks(); ++block)
      left.multiply(rows, cols, block, b.panel(block, cols.begin), addend, grid.part(task, scratch), nullptr);
  });
}

void multiply(CpuStream& stream, const Factor& a, const Factor& b, Order order, Precision precision, Addend addend,
              Matrix c, const WhenWhole& then) {
  if (a.view.cols == 0) return assign(stream, addend, c, then);
  const ProductKernel& kernel = product_kernel(precision);
  const Packed whole(nullptr, a.view.cols, c.cols, precision);
  const Grid grid = Grid::for_packing(stream, c, whole);
  const LeftOperand left(stream, a, whole, grid, then);
  const int64_t block_size = Packed::size(whole.rows_of(0).size(), std::min(c.cols, kernel.block_cols), precision);
  stream.parallel_for_with_scratch(grid.count(), block_size + grid.scratch_size(), [&](int64_t task, float* scratch) {
    const Range rows = grid.rows(task), cols = grid.cols(task);
    for (int64_t block = 0; block < whole.blocks(); ++block) {
      pack_part(b, order, precision, whole.rows_of(block), cols, scratch);
      const int64_t steps = read_ahead_steps(kernel, rows.size(), cols.size(), whole.rows_of(block).size());
      const auto reading = [&](Range depth, Range outputs) {
        return order == Order::as_is ? read_ahead(b, depth, outputs, steps) : read_ahead(b, outputs, depth, steps);
      };
      ReadAhead ahead;
      if (block + 1 < whole.blocks()) {
        ahead = reading(whole.rows_of(block + 1), cols);
      } else if (task + 1 < grid.count()) {  // a thread's tasks mostly follow each other
        ahead = reading(whole.rows_of(0), grid.cols(task + 1));
      }
      left.multiply(rows, cols, block, scratch, addend, grid.part(task, scratch + block_size), &ahead);
    }
  });
}

// Both operands are packed, a slab of rows at a time.
void add_transposed_product(CpuStream& stream, const Factor& a, const Factor& b, Matrix c, Precision precision) {
  const bool wide = precision == Precision::fp32;
  const Split slabs = Split::at_most({0, a.view.rows}, wide ? 3 * kBlockDepth : 2 * kNarrowDepth);
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    const Range rows = slabs[slab];
    const Buffer memory = stream.allocate_array<float>(Packed::size(rows.size(), c.cols, precision));
    const Packed right(memory.as<float>(), rows.size(), c.cols, precision);
    pack(stream, b.row_range(rows), Order::as_is, right);
    wide ? add_transposed_floats(stream, a.row_range(rows).floats(), right, c)
         : add_transposed_words(stream, a.row_range(rows), right, c);
  }
}

}  // namespace ds::kernels::cpu
