// Element-by-element kernels, all bound by memory bandwidth.
#include <cmath>

#include "kernels/base/cuda/batch_tables.h"
#include "kernels/base/cuda/rows.cuh"
#include "kernels/base/cuda/sigmoid.cuh"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/lstm_cell.h"
#include "kernels/elementwise/positions.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void fill(int64_t count, float value, float* y) {
  for (const int64_t i : grid_stride(count)) y[i] = value;
}

__global__ void convert(int64_t count, FloatsIn x, FloatsOut y) {
  for (const int64_t i : grid_stride(count)) y.set(i, x.get(i));
}

template <int N>
__global__ void accumulate(int64_t packs, FloatsIn x, FloatsOut y) {
  for (const int64_t i : grid_stride(packs)) y.store(i * N, y.load<N>(i * N) + x.load<N>(i * N));
}

// Comparisons, since fminf and fmaxf would drop a NaN.
template <int N>
__global__ void hardtanh(int64_t packs, float low, float high, FloatsIn x, FloatsOut y) {
  for (const int64_t i : grid_stride(packs)) {
    const Pack<N> u = x.load<N>(i * N);
    y.store(i * N, pack_of<N>([&](int k) { return u[k] < low ? low : u[k] > high ? high : u[k]; }));
  }
}

template <int N>
__global__ void hardtanh_gradient(int64_t packs, float low, float high, FloatsIn y, FloatsIn dy, FloatsOut dx) {
  for (const int64_t i : grid_stride(packs)) {
    const Pack<N> value = y.load<N>(i * N), gradient = dy.load<N>(i * N);
    dx.store(i * N, pack_of<N>([&](int k) { return low < value[k] && value[k] < high ? gradient[k] : 0.0F; }));
  }
}

__global__ void add(int64_t count, const float* __restrict__ a, const float* __restrict__ b, float* y) {
  for (const int64_t i : grid_stride(count)) y[i] = a[i] + b[i];
}

__global__ void affine(int64_t count, float scale, float shift, const float* __restrict__ x, float* y) {
  for (const int64_t i : grid_stride(count)) y[i] = scale * x[i] + shift;
}

template <int N>
__global__ void squash(int64_t packs, FloatsIn x, FloatsOut y, FloatsOut narrow_y) {
  for (const int64_t i : grid_stride(packs)) {
    const Pack<N> u = x.load<N>(i * N), value = pack_of<N>([&](int k) { return tanhf(u[k]); });
    y.store(i * N, value);
    if (narrow_y) narrow_y.store(i * N, value);
  }
}

template <int N>
__global__ void squash_gradient(int64_t packs, FloatsIn y, FloatsIn dy, FloatsOut dx) {
  for (const int64_t i : grid_stride(packs)) {
    const Pack<N> value = y.load<N>(i * N);
    dx.store(i * N, dy.load<N>(i * N) * pack_of<N>([&](int k) { return 1 - value[k] * value[k]; }));
  }
}

__global__ void add_positions(int pairs, float scale, int64_t first_position, const int32_t* __restrict__ later_by,
                              const RowPlace* __restrict__ places, const float* __restrict__ x, float* y,
                              FloatsOut narrow_y) {
  if (later_by != nullptr) first_position += *later_by;
  for (const int pair : block_stride(pairs)) {
    const double angle = static_cast<double>(first_position + places[blockIdx.x].frame) * position_rate(pair, pairs);
    const int64_t i = 2 * (int64_t{blockIdx.x} * pairs + pair);
    y[i] = scale * x[i] + static_cast<float>(sin(angle));
    y[i + 1] = scale * x[i + 1] + static_cast<float>(cos(angle));
    if (!narrow_y) continue;
    narrow_y.set(i, y[i]);
    narrow_y.set(i + 1, y[i + 1]);
  }
}

struct LstmStep {
  __device__ LstmStep(int64_t hidden, const float* gates, float cell)
      : i(sigmoid(gates[0])),
        f(sigmoid(gates[hidden])),
        g(tanhf(gates[2 * hidden])),
        o(sigmoid(gates[3 * hidden])),
        c(f * cell + i * g),
        squashed(tanhf(c)) {}

  float i, f, g, o, c, squashed;
};

__global__ void lstm_cell(int64_t count, int64_t hidden, const float* __restrict__ gates,
                          const float* __restrict__ cell, float* y) {
  for (const int64_t k : grid_stride(count)) {
    const int64_t before = k / hidden * hidden;
    const LstmStep s(hidden, gates + k + 3 * before, cell[k]);
    y[k + before] = s.o * s.squashed;
    y[k + before + hidden] = s.c;
  }
}

__global__ void lstm_cell_gradient(int64_t count, int64_t hidden, const float* __restrict__ gates,
                                   const float* __restrict__ cell, const float* __restrict__ dy, float* dgates,
                                   float* dcell) {
  for (const int64_t k : grid_stride(count)) {
    const int64_t before = k / hidden * hidden, gate = k + 3 * before;
    const LstmStep s(hidden, gates + gate, cell[k]);
    const float dh = dy[k + before], dc = dh * s.o * (1 - s.squashed * s.squashed) + dy[k + before + hidden];
    dgates[gate] = dc * s.g * s.i * (1 - s.i);
    dgates[gate + hidden] = dc * cell[k] * s.f * (1 - s.f);
    dgates[gate + 2 * hidden] = dc * s.i * (1 - s.g * s.g);
    dgates[gate + 3 * hidden] = dh * s.squashed * s.o * (1 - s.o);
    dcell[k] = dc * s.f;
  }
}

}  // namespace

void run(CudaStream& stream, const Fill& a) {
  launch(stream, fill, grid_for(a.y.size()), a.y.size(), a.value, a.y.as<float>());
}

void run(CudaStream& stream, const Convert& a) { launch(stream, convert, grid_for(a.y.size()), a.y.size(), a.x, a.y); }

void run(CudaStream& stream, const Accumulate& a) {
  const int pack = pack_width(a.y.size(), a.x, a.y);
  launch(stream, pack == 1 ? accumulate<1> : accumulate<kNarrowUnit>, grid_for(a.y.size() / pack), a.y.size() / pack,
         a.x, a.y);
}

void run(CudaStream& stream, const HardtanhForward& a) {
  const int pack = pack_width(a.y.size(), a.x, a.y);
  launch(stream, pack == 1 ? hardtanh<1> : hardtanh<kNarrowUnit>, grid_for(a.y.size() / pack), a.y.size() / pack, a.low,
         a.high, a.x, a.y);
}

void run(CudaStream& stream, const HardtanhBackward& a) {
  const int pack = pack_width(a.y.size(), a.y, a.dy, a.dx);
  launch(stream, pack == 1 ? hardtanh_gradient<1> : hardtanh_gradient<kNarrowUnit>, grid_for(a.y.size() / pack),
         a.y.size() / pack, a.low, a.high, a.y, a.dy, a.dx);
}

void run(CudaStream& stream, const Add& a) {
  launch(stream, add, grid_for(a.y.size()), a.y.size(), a.a.as<float>(), a.b.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const Affine& a) {
  launch(stream, affine, grid_for(a.y.size()), a.y.size(), a.scale, a.shift, a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const TanhForward& a) {
  const int pack = pack_width(a.y.size(), a.x, a.y, a.narrow_y);
  launch(stream, pack == 1 ? squash<1> : squash<kNarrowUnit>, grid_for(a.y.size() / pack), a.y.size() / pack, a.x, a.y,
         a.narrow_y);
}

void run(CudaStream& stream, const TanhBackward& a) {
  const int pack = pack_width(a.y.size(), a.y, a.dy, a.dx);
  launch(stream, pack == 1 ? squash_gradient<1> : squash_gradient<kNarrowUnit>, grid_for(a.y.size() / pack),
         a.y.size() / pack, a.y, a.dy, a.dx);
}

void run(CudaStream& stream, const LstmCellForward& a) {
  launch(stream, lstm_cell, grid_for(a.cell.size()), a.cell.size(), a.cell.cols, a.gates.as<float>(),
         a.cell.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const LstmCellBackward& a) {
  launch(stream, lstm_cell_gradient, grid_for(a.cell.size()), a.cell.size(), a.cell.cols, a.gates.as<float>(),
         a.cell.as<float>(), a.dy.as<float>(), a.dgates.as<float>(), a.dcell.as<float>());
}

void run(CudaStream& stream, const AddPositions& a) {
  const Table places = row_places(stream, a.layout);
  launch(stream, add_positions, block_per_row(a.x.rows, a.x.cols / 2), a.x.cols / 2, a.scale, a.first_position,
         a.later_by.given() ? a.later_by.as<int32_t>() : nullptr, places.as<RowPlace>(), a.x.as<float>(),
         a.y.as<float>(), a.narrow_y);
}

}  // namespace ds::kernels
