// Convolution by cuDNN. The kernels here move frames between our rows and its [channels, bins, frames] tensors.
#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/launch.cuh"
#include "kernels/conv2d/cuda_cudnn_plan.h"
#include "kernels/epilogue/cuda_activations.cuh"

namespace ds::kernels::cuda {
namespace {

// A stretch of x or y as cuDNN holds it.
struct Planes {
  int channels, bins, frames;
  const int32_t* rows;

  int64_t size() const { return int64_t{channels} * bins * frames; }
  // A block moves a tile of kWarp frames by kWarp columns, so that both its reads and its writes are contiguous.
  Grid grid() const { return {dim3(ceil_div(frames, kWarp), ceil_div(channels * bins, kWarp))}; }

  __device__ int width() const { return channels * bins; }
  __device__ int64_t index(int t, int column) const {
    return (int64_t{column % channels} * bins + column / channels) * frames + t;
  }
};

// Calls visit(t, column, the tile's cell) for this thread's share of the block's tile.
template <class Visit>
__device__ void for_tile(const Planes& p, float (&tile)[kWarp][kWarp + 1], bool lanes_along_time, const Visit& visit) {
  for (const int k : block_stride(kWarp * kWarp)) {
    const int i = lanes_along_time ? k % kWarp : k / kWarp, j = lanes_along_time ? k / kWarp : k % kWarp;
    const int t = static_cast<int>(blockIdx.x) * kWarp + i, column = static_cast<int>(blockIdx.y) * kWarp + j;
    if (t < p.frames && column < p.width()) visit(t, column, tile[i][j]);
  }
}

__global__ void rows_to_planes(Planes p, FloatsIn rows, float* planes) {
  __shared__ float tile[kWarp][kWarp + 1];
  for_tile(p, tile, false, [&](int t, int column, float& cell) {
    cell = p.rows[t] < 0 ? 0.0F : rows.get(int64_t{p.rows[t]} * p.width() + column);
  });
  __syncthreads();
  for_tile(p, tile, true, [&](int t, int column, float& cell) { planes[p.index(t, column)] = cell; });
}

__global__ void planes_to_rows(Planes p, const float* __restrict__ planes, const float* __restrict__ bias,
                               Activation activation, FloatsOut rows) {
  __shared__ float tile[kWarp][kWarp + 1];
  for_tile(p, tile, true, [&](int t, int column, float& cell) { cell = planes[p.index(t, column)]; });
  __syncthreads();
  for_tile(p, tile, false, [&](int t, int column, float& cell) {
    if (p.rows[t] < 0) return;
    rows.store(int64_t{p.rows[t]} * p.width() + column,
               activated(activation, Pack<1>{cell + bias[column % p.channels]}));
  });
}

}  // namespace

void conv_by_cudnn(CudaStream& stream, const Conv2dForward& a) {
  const ConvShape& shape = a.shape;
  const int64_t floats_per_frame = a.x.cols * shape.time.stride + a.y.cols;
  const Timeline timeline(stream, shape.time, a.x_layout, a.y_layout, floats_per_frame, /*bucketed=*/true);
  for (const Stretch& part : timeline.stretches()) {
    const Planes in{shape.in_channels, shape.in_bins, part.in_frames, part.x_rows};
    const Planes out{shape.out_channels, shape.out_bins(), part.out_frames, part.y_rows};
    const Buffer x = stream.allocate_array<float>(in.size()), y = stream.allocate_array<float>(out.size());
    launch(stream, rows_to_planes, in.grid(), in, a.x, x.as<float>());
    ConvPlan::find(stream, shape, part).convolve(stream, x.as<float>(), a.weight.as<float>(), y.as<float>());
    launch(stream, planes_to_rows, out.grid(), out, y.as<float>(), a.bias.as<float>(),
           a.relu ? Activation::relu : Activation::none, a.y);
  }
}

}  // namespace ds::kernels::cuda
