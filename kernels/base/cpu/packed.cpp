#include "kernels/base/cpu/packed.h"

#include <algorithm>
#include <cstring>

#include "common/error.h"
#include "kernels/base/cpu/convert.h"
#include "kernels/base/cpu/micro_kernel.h"

namespace ds::kernels::cpu {
namespace {

constexpr int64_t kWordBytes = sizeof(float);
static_assert(kNarrowDepth * 2 == kBlockDepth * kWordBytes, "a column of any block fits in kBlockDepth words");

const float* stored_scale(const Factor& from, int64_t row, int64_t col) {
  return from.view.scales + row * scaled_blocks(from.view.cols) + col / scaled_block_length(from.view.cols);
}

// Up to kNarrowDepth values of a row, as `type`. Returns their scale.
float convert_piece(const Factor& from, int64_t row, Range cols, DType type, void* to) {
  if (row + kRowsAhead < from.view.rows)
    prefetch_run(from.at(row + kRowsAhead, cols.begin), cols.size() * static_cast<int64_t>(size_of(from.view.dtype)));
  if (from.view.dtype == type) {
    std::memcpy(to, from.at(row, cols.begin), cols.size() * size_of(type));
    return type == DType::i8 ? *stored_scale(from, row, cols.begin) : 1;
  }
  if (from.view.dtype == DType::f32)
    return narrow(reinterpret_cast<const float*>(from.at(row, cols.begin)), cols.size(), type, to);
  float wide[kNarrowDepth];
  widen_piece(from, row, cols, type == DType::f32 ? static_cast<float*>(to) : wide);
  return type == DType::f32 ? 1 : narrow(wide, cols.size(), type, to);
}

// A panel's columns are rows of `from`. In their panel's type they are runs of words, which are then transposed.
void pack_rows_as_panel(const Factor& from, Precision precision, Range depth, Range rows, float* panel) {
  constexpr int64_t kStride = spread_stride(kBlockDepth);
  const MicroKernel& kernel = micro_kernel();
  const DType type = weight_type(precision);
  const auto size = static_cast<int64_t>(size_of(type));
  const int64_t words = ceil_div(depth.size() * size, kWordBytes);
  const char* first = from.at(rows.begin, depth.begin);
  const bool in_place =
      from.view.dtype == type &&
      (reinterpret_cast<intptr_t>(first) | from.stride * size | depth.size() * size) % kWordBytes == 0;

  alignas(64) float converted[kWidestPanel * kStride];
  float scales[kWidestPanel] = {};
  if (in_place && type == DType::i8) {
    const int64_t blocks = scaled_blocks(from.view.cols);
    const float* stored = stored_scale(from, rows.begin, depth.begin);
    for (int64_t r = 0; r < rows.size(); ++r) scales[r] = stored[r * blocks];
    prefetch_run(stored + rows.size() * blocks, rows.size() * blocks * kWordBytes);  // the next panel's
  }
  for (int64_t r = 0; !in_place && r < rows.size(); ++r) {
    float* run = converted + r * kStride;
    run[words - 1] = 0;
    scales[r] = convert_piece(from, rows.begin + r, depth, type, run);
  }
  const ConstMatrix runs =
      in_place ? ConstMatrix{reinterpret_cast<const float*>(first), rows.size(), words, from.stride * size / kWordBytes}
               : ConstMatrix{converted, rows.size(), words, kStride};
  const float* const end = panel + panel_words(precision, depth.size()) * kernel.cols;
  if (precision == Precision::int8) panel = std::copy_n(scales, kernel.cols, panel);
  std::fill_n(panel + words * kernel.cols, end - panel - words * kernel.cols, 0.0F);
  if (product_kernel(precision).values_in_word * size == kWordBytes) return kernel.pack_transposed(runs, panel);

  // A step of the other kernels takes 16 bits of each column.
  alignas(64) float whole_words[kWidestPanel * kBlockDepth];
  kernel.pack_transposed(runs, whole_words);
  kernel.split_halves(whole_words, words, panel);
}

// Up to kBlockCols columns, a step of the depth at a time.
void pack_rows_as_steps(const Factor& from, Precision precision, Range depth, Range cols, float* panels) {
  const MicroKernel& kernel = micro_kernel();
  const int64_t padded = round_up(cols.size(), kernel.cols),
                panel_stride = panel_words(precision, depth.size()) * kernel.cols;
  if (precision == Precision::fp32) {
    alignas(64) float row[kBlockCols] = {};
    for (int64_t k = depth.begin; k < depth.end; ++k, panels += kernel.cols) {
      widen_piece(from, k, cols, row);
      for (int64_t col = 0; col < padded; col += kernel.cols)
        std::copy_n(row + col, kernel.cols, panels + col / kernel.cols * panel_stride);
    }
    return;
  }
  if (precision != Precision::bf16) fail("a product in {} needs its weight transposed", name_of(precision));
  for (int64_t k = depth.begin; k < depth.begin + 2 * panel_stride / kernel.cols; k += 2, panels += kernel.cols)
    pack_pair_of_rows(from, k, depth.end, cols, panels, panel_stride);
}

// Those of fp16 are those of fp32, so that the two give the same bits. Those of bf16 are whole steps of every kernel.
// Those of int8 are the blocks that a stored weight's scales cover.
int64_t block_depth_for(int64_t depth, Precision precision) {
  if (depth == 0) return 1;
  const bool sums_floats = precision == Precision::fp32 || precision == Precision::fp16;
  const int64_t even = ceil_div(depth, ceil_div(depth, sums_floats ? kBlockDepth : kNarrowDepth));
  return precision == Precision::bf16 ? round_up(even, 2 * kLineFloats) : even;
}

}  // namespace

void widen_piece(const Factor& from, int64_t row, Range cols, float* to) {
  if (from.view.dtype != DType::i8) return widen(from.at(row, cols.begin), from.view.dtype, 1, cols.size(), to);
  const int64_t length = scaled_block_length(from.view.cols);
  const float* scales = from.view.scales + row * scaled_blocks(from.view.cols);
  for (int64_t block = cols.begin / length; block * length < cols.end; ++block) {
    const Range whole = Range{block, block + 1} * length & Range{0, from.view.cols}, part = whole & cols;
    float values[kLongestScaledBlock];
    widen(from.at(row, whole.begin), DType::i8, scales[block], whole.size(), values);
    std::copy_n(values + (part.begin - whole.begin), part.size(), to + (part.begin - cols.begin));
  }
}

bool is_exact_in_fp16(const Factor& from) {
  if (from.view.dtype != DType::f32) return from.view.dtype == DType::f16;
  const Split pieces = Split::at_most({0, from.view.cols}, kNarrowDepth);
  for (int64_t row = 0; row < from.view.rows; ++row) {
    for (int64_t piece = 0; piece < pieces.count(); ++piece) {
      const int64_t size = pieces[piece].size();
      const float* values = from.floats().row(row) + pieces[piece].begin;
      uint16_t halves[kNarrowDepth];
      float again[kNarrowDepth];
      narrow(values, size, DType::f16, halves);
      widen(halves, DType::f16, 1, size, again);
      if (!std::equal(values, values + size, again)) return false;
    }
  }
  return true;
}

int64_t panel_words(Precision precision, int64_t depth) {
  if (precision == Precision::fp32) return depth;
  const int64_t stored = ceil_div(depth * static_cast<int64_t>(size_of(weight_type(precision))), kWordBytes);
  return round_up(stored, product_kernel(precision).granule) + (precision == Precision::int8 ? 1 : 0);
}

Packed::Packed(float* data, int64_t depth, int64_t cols, Precision precision)
    : data_(data),
      depth_(depth),
      cols_(cols),
      padded_cols_(round_up(cols, micro_kernel().cols)),
      block_depth_(block_depth_for(depth, precision)),
      block_words_(panel_words(precision, block_depth_)),
      last_words_(panel_words(precision, rows_of(blocks() - 1).size())),
      precision_(precision) {}

int64_t Packed::size(int64_t depth, int64_t cols, Precision precision) {
  const Packed layout(nullptr, depth, cols, precision);
  return depth == 0 ? 0 : layout.offset(layout.blocks() - 1, layout.padded_cols_);
}

void pack_pair_of_rows(const Factor& from, int64_t row, int64_t end_row, Range cols, float* to, int64_t panel_stride) {
  const MicroKernel& kernel = micro_kernel();
  if (row >= end_row) {
    for (int64_t col = 0; col < cols.size(); col += kernel.cols, to += panel_stride) std::fill_n(to, kernel.cols, 0.0F);
    return;
  }
  const bool has_second = row + 1 < end_row;
  const DType type = from.view.dtype;
  if (type == DType::f32 || type == DType::bf16) {
    const bool rows_are_apart = from.stride > 2 * cols.size();
    for (int64_t later = row + kRowsAhead; rows_are_apart && later < std::min(row + kRowsAhead + 2, from.view.rows);
         ++later)
      prefetch_run(from.at(later, cols.begin), cols.size() * static_cast<int64_t>(size_of(type)));
    return kernel.join_rows(from.at(row, cols.begin), has_second ? from.at(row + 1, cols.begin) : nullptr, type,
                            cols.size(), to, panel_stride);
  }
  float wide[2][kNarrowDepth];
  for (int64_t i = 0; i < (has_second ? 2 : 1); ++i) widen_piece(from, row + i, cols, wide[i]);
  kernel.join_rows(wide[0], has_second ? wide[1] : nullptr, DType::f32, cols.size(), to, panel_stride);
}

void pack_part(const Factor& from, Order order, Precision precision, Range depth, Range cols, float* panels) {
  const MicroKernel& kernel = micro_kernel();
  if (precision == Precision::fp32 && from.view.dtype == DType::f32) {
    const ConstMatrix floats = from.floats();
    if (order == Order::as_is) return kernel.pack(floats.row_range(depth).col_range(cols), panels);
    return kernel.pack_transposed(floats.row_range(cols).col_range(depth), panels);
  }
  const auto pack_piece = order == Order::as_is ? pack_rows_as_steps : pack_rows_as_panel;
  const int64_t width = order == Order::as_is ? kBlockCols : kernel.cols;
  for (int64_t col = cols.begin; col < cols.end; col += width) {
    pack_piece(from, precision, depth, Range{col, col + width} & cols,
               panels + (col - cols.begin) * panel_words(precision, depth.size()));
  }
}

void pack(const Factor& from, Order order, const Packed& to) {
  for (int64_t block = 0; block < to.blocks(); ++block)
    pack_part(from, order, to.precision(), to.rows_of(block), {0, to.cols()}, to.panel(block, 0));
}

void pack(CpuStream& stream, const Factor& from, Order order, const Packed& to) {
  const Split pieces = Split::at_most({0, to.cols()}, kBlockCols, micro_kernel().cols);
  stream.parallel_for(to.blocks() * pieces.count(), [&](int64_t task) {
    const int64_t block = task / pieces.count();
    const Range cols = pieces[task % pieces.count()];
    pack_part(from, order, to.precision(), to.rows_of(block), cols, to.panel(block, cols.begin));
  });
}

}  // namespace ds::kernels::cpu
