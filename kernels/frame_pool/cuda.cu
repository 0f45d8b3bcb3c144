// Pooling along time, with a thread for each result. Bound by memory bandwidth.
#include "kernels/base/cuda/batch_tables.h"
#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/launch.cuh"
#include "kernels/frame_pool/frame_pool.h"

namespace ds::kernels {
namespace {

using namespace cuda;

struct FrameMaxProblem {
  int32_t size;
  bool of_magnitudes;
  int64_t width;
  const RowPlace* y_places;
  const int32_t* x_offsets;
  FloatsIn x;

  // The element of x that gives element i of y.
  __device__ int64_t winner(int64_t i) const {
    const RowPlace place = y_places[i / width];
    const int64_t first = (x_offsets[place.sequence] + int64_t{place.frame} * size) * width + i % width;
    return first + width * winning_frame([&](int32_t k) { return x.get(first + k * width); }, size, of_magnitudes);
  }
};

__global__ void frame_max(int64_t count, FrameMaxProblem p, FloatsOut y) {
  for (const int64_t i : grid_stride(count)) {
    const float value = p.x.get(p.winner(i));
    y.set(i, p.of_magnitudes ? fabsf(value) : value);
  }
}

__global__ void frame_max_gradient(int64_t count, FrameMaxProblem p, FloatsIn dy, FloatsOut dx) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t winner = p.winner(i);
    dx.set(winner, winners_gradient(p.x.get(winner), dy.get(i), p.of_magnitudes));
  }
}

__global__ void frame_moments(int64_t count, int64_t width, int64_t y_width, const int32_t* __restrict__ offsets,
                              const float* __restrict__ x, float* y) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t s = i / width, column = i % width;
    const int32_t frames = offsets[s + 1] - offsets[s];
    const float* values = x + offsets[s] * width + column;
    float sum = 0, squares = 0;
    for (int32_t t = 0; t < frames; ++t) sum += values[t * width];
    const float mean = sum / static_cast<float>(frames > 0 ? frames : 1);
    y[s * y_width + column] = mean;
    if (y_width == width) continue;
    for (int32_t t = 0; t < frames; ++t) squares += (values[t * width] - mean) * (values[t * width] - mean);
    y[s * y_width + width + column] = sqrtf(squares / static_cast<float>(frames > 1 ? frames - 1 : 1));
  }
}

}  // namespace

void run(CudaStream& stream, const FrameMaxForward& a) {
  if (a.y.rows == 0) return;
  const Table places = row_places(stream, a.y_layout), offsets = stream.table(a.x_layout.offsets());
  launch(stream, frame_max, grid_for(a.y.size()), a.y.size(),
         {a.size, a.of_magnitudes, a.x.cols, places.as<RowPlace>(), offsets.as<int32_t>(), a.x}, a.y);
}

void run(CudaStream& stream, const FrameMaxBackward& a) {
  stream.zero(a.dx.data, a.dx.size() * size_of(a.dx.dtype));
  if (a.dy.rows == 0) return;
  const Table places = row_places(stream, a.y_layout), offsets = stream.table(a.x_layout.offsets());
  launch(stream, frame_max_gradient, grid_for(a.dy.size()), a.dy.size(),
         {a.size, a.of_magnitudes, a.x.cols, places.as<RowPlace>(), offsets.as<int32_t>(), a.x}, a.dy, a.dx);
}

void run(CudaStream& stream, const FrameMoments& a) {
  const Table offsets = stream.table(a.layout.offsets());
  const int64_t count = a.y.rows * a.x.cols;
  launch(stream, frame_moments, grid_for(count), count, a.x.cols, a.y.cols, offsets.as<int32_t>(), a.x.as<float>(),
         a.y.as<float>());
}

}  // namespace ds::kernels
