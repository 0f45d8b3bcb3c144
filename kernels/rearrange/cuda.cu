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

// A block to a row.
__global__ void fill_rows(int width, const int32_t* __restrict__ rows, const float* __restrict__ row, float* y) {
  for (const int column : block_stride(width))
    y[int64_t{rows[blockIdx.x]} * width + column] = row != nullptr ? row[column] : 0.0F;
}

__global__ void copy_columns(int64_t count, int64_t width, bool add, const float* __restrict__ x, int64_t x_stride,
                             float* y, int64_t y_first, int64_t y_stride, FloatsOut narrow_y) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t row = i / width, column = i % width;
    const float value = x[row * x_stride + column];
    const int64_t to = row * y_stride + y_first + column;
    y[to] = add ? y[to] + value : value;
    if (narrow_y) narrow_y.set(to, y[to]);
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

template <int N>
struct alignas(N) WinningPlaces {
  uint8_t of[N];
};

// A row kernel over y. A block that lacks a frame or a bin repeats the one that it has, and the repeat never wins.
template <int N>
__global__ void max_pool(int64_t rows, int x_width, int y_width, int channels, const PoolWindow* __restrict__ windows,
                         FloatsIn x, FloatsOut y, uint8_t* winners) {
  const int column = static_cast<int>(own_column<N>()), corner = column + column / channels * channels;
  const int next_bin = corner + channels < x_width ? channels : 0;
  for (const int64_t row : row_stride(column < y_width ? rows : 0)) {
    const int64_t now = int64_t{windows[row].first} * x_width + corner,
                  next = windows[row].frames == 2 ? now + x_width : now;
    const Pack<N> a = x.load<N>(now), b = x.load<N>(now + next_bin), c = x.load<N>(next),
                  d = x.load<N>(next + next_bin);
    WinningPlaces<N> places;
    const int64_t i = row * y_width + column;
    y.store(i, pack_of<N>([&](int k) {
              const Winner winner = better(better({a[k], 0}, {b[k], 1}), better({c[k], 2}, {d[k], 3}));
              places.of[k] = static_cast<uint8_t>(winner.place);
              return winner.value;
            }));
    if (winners != nullptr) *reinterpret_cast<WinningPlaces<N>*>(winners + i) = places;
  }
}

template <int N>
__global__ void pass_to_winners(int64_t rows, int x_width, int y_width, int channels,
                                const PoolWindow* __restrict__ windows, const uint8_t* __restrict__ winners,
                                FloatsIn dy, FloatsOut dx) {
  const int column = static_cast<int>(own_column<N>()), corner = column + column / channels * channels;
  const int bins = corner + channels < x_width ? 2 : 1;
  for (const int64_t row : row_stride(column < y_width ? rows : 0)) {
    const PoolWindow window = windows[row];
    const WinningPlaces<N> places = *reinterpret_cast<const WinningPlaces<N>*>(winners + row * y_width + column);
    const Pack<N> gradient = dy.load<N>(row * y_width + column);
#pragma unroll
    for (int place = 0; place < 4; ++place) {
      if (place / 2 >= window.frames || place % 2 >= bins) continue;
      dx.store(int64_t{window.first + place / 2} * x_width + corner + place % 2 * channels,
               pack_of<N>([&](int k) { return places.of[k] == place ? gradient[k] : 0.0F; }));
    }
  }
}

}  // namespace

void run(CudaStream& stream, const TakeRows& a) {
  const Table rows = stream.table(a.rows);
  const int pack = pack_width(a.y.cols, a.x, a.y, a.narrow_y);
  launch(stream, pack == 1 ? take_rows<1> : take_rows<kNarrowUnit>, over_rows(a.y.rows, a.y.cols, pack), a.y.rows,
         a.y.cols, a.listed.given() ? a.listed.as<int32_t>() : rows.as<int32_t>(), a.x, a.y, a.narrow_y);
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

void run(CudaStream& stream, const FillRows& a) {
  const Table rows = stream.table(a.rows);
  launch(stream, fill_rows, block_per_row(std::ssize(a.rows), a.y.cols), a.y.cols, rows.as<int32_t>(),
         a.row.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const CopyColumns& a) {
  const int64_t count = a.y.rows * a.count;
  if (count == 0) return;
  launch(stream, copy_columns, grid_for(count), count, a.count, a.add, a.x.as<float>() + a.x_first, a.x.cols,
         a.y.as<float>(), a.y_first, a.y.cols, a.narrow_y);
}

void run(CudaStream& stream, const MaxPoolForward& a) {
  const Table windows = upload_windows(stream, a.x_layout, a.y_layout);
  const int pack = pack_width(a.channels, a.x, a.y);
  launch(stream, pack == 1 ? max_pool<1> : max_pool<kNarrowUnit>, over_rows(a.y.rows, a.y.cols, pack), a.y.rows,
         a.x.cols, a.y.cols, a.channels, windows.as<PoolWindow>(), a.x, a.y, a.winners);
}

void run(CudaStream& stream, const MaxPoolBackward& a) {
  stream.zero(a.dx.data, a.dx.size() * size_of(a.dx.dtype));  // for an edge that was dropped
  const Table windows = upload_windows(stream, a.x_layout, a.y_layout);
  const int pack = pack_width(a.channels, a.dy, a.dx);
  launch(stream, pack == 1 ? pass_to_winners<1> : pass_to_winners<kNarrowUnit>, over_rows(a.dy.rows, a.dy.cols, pack),
         a.dy.rows, a.dx.cols, a.dy.cols, a.channels, windows.as<PoolWindow>(), a.winners, a.dy, a.dx);
}

}  // namespace ds::kernels
