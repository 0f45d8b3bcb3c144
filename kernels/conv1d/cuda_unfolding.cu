// The plain 1-D convolution, for any shape. The windows of a stretch of output frames are unfolded, one group at a
// time, in the order in which the weight is stored. The input's gradient is folded back by one thread to an element.
#include <algorithm>

#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/launch.cuh"
#include "kernels/base/cuda/matrix.h"
#include "kernels/base/sequence_of.h"
#include "kernels/conv1d/cuda_methods.h"

namespace ds::kernels::cuda {
namespace {

// Output rows [first, first + rows) of the batch, in one group.
struct Conv1dPiece {
  Conv1dShape shape;
  int32_t sequences;
  const int32_t *x_offsets, *y_offsets;
  int32_t group = 0;
  int64_t first = 0, rows = 0;

  __device__ int32_t sequence_at(const int32_t* offsets, int64_t row) const {
    int32_t low = 0, high = sequences;
    while (high - low > 1) {
      const int32_t middle = (low + high) / 2;
      (offsets[middle] <= row ? low : high) = middle;
    }
    return low;
  }
};

__global__ void unfold_windows(Conv1dPiece p, FloatsIn x, float* windows) {
  const Conv1dShape& shape = p.shape;
  for (const int64_t i : grid_stride(p.rows * shape.window_size())) {
    const int64_t row = p.first + i / shape.window_size(), tap = i % shape.window_size();
    const int32_t s = p.sequence_at(p.y_offsets, row);
    const int64_t frame =
        p.x_offsets[s] + (row - p.y_offsets[s]) * shape.stride + tap % shape.kernel - shape.pad_before;
    const bool inside = frame >= p.x_offsets[s] && frame < p.x_offsets[s + 1];
    windows[i] = inside ? x.get(frame * shape.in_channels + p.group * shape.group_inputs() + tap / shape.kernel) : 0.0F;
  }
}

__global__ void place_group(Conv1dPiece p, const float* __restrict__ product, const float* __restrict__ bias,
                            FloatsOut y) {
  const int64_t width = p.shape.group_outputs();
  for (const int64_t i : grid_stride(p.rows * width)) {
    const int64_t channel = p.group * width + i % width;
    y.set((p.first + i / width) * p.shape.out_channels + channel,
          product[i] + (bias != nullptr ? bias[channel] : 0.0F));
  }
}

// Adds into input rows [first_frame, first_frame + frames).
__global__ void fold_windows(Conv1dPiece p, int64_t first_frame, int64_t frames, const float* __restrict__ windows,
                             FloatsOut dx) {
  const Conv1dShape& shape = p.shape;
  const int64_t width = shape.group_inputs();
  for (const int64_t i : grid_stride(frames * width)) {
    const int64_t frame = first_frame + i / width, channel = i % width;
    const int32_t s = p.sequence_at(p.x_offsets, frame);
    const int64_t padded = frame - p.x_offsets[s] + shape.pad_before;
    float sum = 0;
    for (int64_t k = padded % shape.stride; k < shape.kernel && k <= padded; k += shape.stride) {
      const int64_t row = p.y_offsets[s] + (padded - k) / shape.stride;
      if (row < p.y_offsets[s + 1] && row >= p.first && row < p.first + p.rows)
        sum += windows[(row - p.first) * shape.window_size() + channel * shape.kernel + k];
    }
    const int64_t at = frame * shape.in_channels + p.group * width + channel;
    dx.set(at, dx.get(at) + sum);
  }
}

// Calls use(piece, its unfolded windows) for pieces that cover the batch. `use` may overwrite the windows.
template <class Args, class Use>
void for_each_unfolded_piece(CudaStream& stream, const Args& a, const Use& use) {
  constexpr int64_t kScratchFloats = int64_t{32} << 20;
  const Conv1dShape& shape = a.shape;
  const int64_t total = a.y_layout.total();
  const int64_t most_rows = std::max<int64_t>(kScratchFloats / (shape.window_size() + shape.group_outputs()), 1);
  const Table x_offsets = stream.table(a.x_layout.offsets());
  const Table y_offsets = stream.table(a.y_layout.offsets());
  const Buffer windows = stream.allocate_array<float>(std::min(total, most_rows) * shape.window_size());
  Conv1dPiece piece{shape, a.x_layout.count(), x_offsets.as<int32_t>(), y_offsets.as<int32_t>()};
  for (; piece.first < total; piece.first += most_rows) {
    piece.rows = std::min(most_rows, total - piece.first);
    for (piece.group = 0; piece.group < shape.groups; ++piece.group) {
      launch(stream, unfold_windows, grid_for(piece.rows * shape.window_size()), piece, a.x, windows.as<float>());
      use(piece, windows.as<float>());
    }
  }
}

int64_t group_weight_offset(const Conv1dPiece& p) { return p.shape.window_size() * p.shape.group_outputs() * p.group; }

Matrix group_weight(const Conv1dPiece& p, const In& weight) {
  return {weight.as<float>() + group_weight_offset(p), p.shape.group_outputs(), p.shape.window_size()};
}

// The input row under a tap of an output row's window, or the nearest edge of its sequence.
int64_t input_row_under(const Conv1dBackward& a, int64_t row, int32_t tap) {
  const int32_t s = sequence_of(a.y_layout, row);
  const int64_t frame = (row - a.y_layout.offset(s)) * a.shape.stride + tap - a.shape.pad_before;
  return a.x_layout.offset(s) + std::clamp<int64_t>(frame, 0, a.x_layout.length(s));
}

}  // namespace

void conv1d_by_unfolding(CudaStream& stream, const Conv1dForward& a) {
  for_each_unfolded_piece(stream, a, [&](const Conv1dPiece& piece, const float* windows) {
    const int64_t size = piece.rows * a.shape.group_outputs();
    const Buffer product = stream.allocate_array<float>(size);
    set_product(stream, a.precision, {windows, piece.rows, a.shape.window_size()}, group_weight(piece, a.weight).t(),
                product.as<float>());
    launch(stream, place_group, grid_for(size), piece, product.as<float>(), a.bias.as<float>(), a.y);
  });
}

void conv1d_by_unfolding(CudaStream& stream, const Conv1dBackward& a) {
  const Conv1dShape& shape = a.shape;
  if (a.dx.given()) stream.zero(a.dx.data, a.dx.size() * size_of(a.dx.dtype));
  for_each_unfolded_piece(stream, a, [&](const Conv1dPiece& piece, float* windows) {
    const int64_t first_value = piece.first * shape.out_channels + int64_t{piece.group} * shape.group_outputs();
    const Matrix dy{.data = static_cast<const char*>(a.dy.data) + first_value * size_of(a.dy.dtype),
                    .rows = piece.rows,
                    .cols = shape.group_outputs(),
                    .stride = shape.out_channels,
                    .dtype = a.dy.dtype};
    if (a.dweight.given()) {
      add_product(stream, a.precision, dy.t(), {windows, piece.rows, shape.window_size()},
                  a.dweight.as<float>() + group_weight_offset(piece));
    }
    if (!a.dx.given()) return;
    set_product(stream, a.precision, dy, group_weight(piece, a.weight), windows);
    const int64_t first = input_row_under(a, piece.first, 0);
    const int64_t frames = input_row_under(a, piece.first + piece.rows - 1, shape.kernel) - first;
    launch(stream, fold_windows, grid_for(frames * shape.group_inputs()), piece, first, frames, windows, a.dx);
  });
}

}  // namespace ds::kernels::cuda
