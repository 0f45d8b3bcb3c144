// Kernels that move or choose values, all bound by memory bandwidth. Each element of a result has one writer.
#include <algorithm>
#include <vector>

#include "kernels/base/cuda/rows.cuh"
#include "kernels/rearrange/max_pool.h"
#include "kernels/rearrange/rearrange.h"

namespace ds::kernels {
namespace {

using namespace cuda;

template <int N>
__global__ void take_rows(int64_t count, int64_t width, const int32_t* __restrict__ rows, FloatsIn x, FloatsOut y,
                          FloatsOut narrow_y) {
  const int64_t column = own_column<N>();
  for (const int64_t row : row_stride(column < width ? count : 0)) {
    const Pack<N> value = rows[row] < 0 ? Pack<N>{} : x.load<N>(rows[row] * width + column);
    y.store(row * width + column, value);
    if (narrow_y) narrow_y.store(row * width + column, value);
  }
}

struct Move {
  int32_t from, to;
};

// The moves are sorted by destination. The first of a run does the whole run.
template <int N>
__global__ void add_to_rows(int64_t count, int64_t width, const Move* __restrict__ moves, FloatsIn x, FloatsOut y) {
  const int64_t column = own_column<N>();
  for (const int64_t first : row_stride(column < width ? count : 0)) {
    const int32_t row = moves[first].to;
    if (first > 0 && moves[first - 1].to == row) continue;
    Pack<N> sum = y.load<N>(row * width + column);
    for (int64_t m = first; m < count && moves[m].to == row; ++m) sum = sum + x.load<N>(moves[m].from * width + column);
    y.store(row * width + column, sum);
  }
}

__global__ void copy_columns(int64_t count, int64_t width, bool add, const float* __restrict__ x, int64_t x_stride,
                             float* y, int64_t y_stride) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t row = i / width, column = i % width;
    const float value = x[row * x_stride + column];
    float& to = y[row * y_stride + column];
    to = add ? to + value : value;
  }
}

// The frames of x under one frame of y.
struct PoolWindow {
  int32_t first, frames;
};

Table upload_windows(CudaStream& stream, const Layout& x, const Layout& y) {
  std::vector<PoolWindow> windows;
  windows.reserve(y.total());
  for (int32_t s = 0; s < y.count(); ++s) {
    for (int32_t t = 0; t < y.length(s); ++t)
      windows.push_back({x.offset(s) + 2 * t, std::min(2, x.length(s) - 2 * t)});
  }
  return stream.table<PoolWindow>(windows);
}

struct Winner {
  float value;
  int place;
};

// NOLINTNEXTLINE(misc-redundant-expression): a NaN wins
__device__ Winner better(Winner a, Winner b) { return b.value <= a.value || a.value != a.value ? a : b; }

// A block that lacks a frame or a bin repeats the one that it has, and the repeat never wins.
__device__ Winner pool_block(const float* x, int next_bin, int next_frame) {
  return better(better({x[0], 0}, {x[next_bin], 1}), better({x[next_frame], 2}, {x[next_frame + next_bin], 3}));
}

__global__ void max_pool(int x_width, int y_width, int channels, const PoolWindow* __restrict__ windows,
                         const float* __restrict__ x, float* y, uint8_t* winners) {
  const PoolWindow& window = windows[blockIdx.x];
  for (const int k : block_stride(y_width)) {
    const int corner = k + k / channels * channels;
    const Winner winner = pool_block(x + int64_t{window.first} * x_width + corner,
                                     corner + channels < x_width ? channels : 0, window.frames == 2 ? x_width : 0);
    const int64_t i = int64_t{blockIdx.x} * y_width + k;
    y[i] = winner.value;
    if (winners != nullptr) winners[i] = static_cast<uint8_t>(winner.place);
  }
}

__global__ void pass_to_winners(int x_width, int y_width, int channels, const PoolWindow* __restrict__ windows,
                                const uint8_t* __restrict__ winners, const float* __restrict__ dy, float* dx) {
  const int64_t first_frame = windows[blockIdx.x].first;
  for (const int k : block_stride(y_width)) {
    const int64_t i = int64_t{blockIdx.x} * y_width + k;
    const int place = winners[i];
    dx[(first_frame + place / 2) * x_width + k + (k / channels + place % 2) * channels] = dy[i];
  }
}

}  // namespace

void run(CudaStream& stream, const TakeRows& a) {
  const Table rows = stream.table(a.rows);
  const int pack = pack_width(a.y.cols, a.x, a.y, a.narrow_y);
  launch(stream, pack == 1 ? take_rows<1> : take_rows<kNarrowUnit>, over_rows(a.y.rows, a.y.cols, pack), a.y.rows,
         a.y.cols, rows.as<int32_t>(), a.x, a.y, a.narrow_y);
}

void run(CudaStream& stream, const AddToRows& a) {
  std::vector<Move> moves;
  for (int32_t i = 0; i < std::ssize(a.rows); ++i) {
    if (a.rows[i] >= 0) moves.push_back({i, a.rows[i]});
  }
  std::stable_sort(moves.begin(), moves.end(), [](Move first, Move second) { return first.to < second.to; });
  const Table on_device = stream.table<Move>(moves);
  const int pack = pack_width(a.x.cols, a.x, a.y);
  launch(stream, pack == 1 ? add_to_rows<1> : add_to_rows<kNarrowUnit>, over_rows(std::ssize(moves), a.x.cols, pack),
         std::ssize(moves), a.x.cols, on_device.as<Move>(), a.x, a.y);
}

void run(CudaStream& stream, const CopyColumns& a) {
  const int64_t count = a.y.rows * a.count;
  if (count == 0) return;
  launch(stream, copy_columns, grid_for(count), count, a.count, a.add, a.x.as<float>() + a.x_first, a.x.cols,
         a.y.as<float>() + a.y_first, a.y.cols);
}

void run(CudaStream& stream, const MaxPoolForward& a) {
  const Table windows = upload_windows(stream, a.x_layout, a.y_layout);
  launch(stream, max_pool, block_per_row(a.y.rows, a.y.cols), a.x.cols, a.y.cols, a.channels, windows.as<PoolWindow>(),
         a.x.as<float>(), a.y.as<float>(), a.winners);
}

void run(CudaStream& stream, const MaxPoolBackward& a) {
  stream.zero(a.dx.data, a.dx.size() * sizeof(float));
  const Table windows = upload_windows(stream, a.x_layout, a.y_layout);
  launch(stream, pass_to_winners, block_per_row(a.dy.rows, a.dy.cols), a.dx.cols, a.dy.cols, a.channels,
         windows.as<PoolWindow>(), a.winners, a.dy.as<float>(), a.dx.as<float>());
}

}  // namespace ds::kernels
