// Products of a step's queries with their utterances' frames, and the softmax between them. All are bound by their
// launch or by reading the frames. Each element has one writer, so results repeat.
#include <cmath>

#include "kernels/base/cuda/floats.cuh"
#include "kernels/rnn_attention/cuda_grids.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void frame_dots(QueryTable table, int width, const float* __restrict__ frames,
                           const float* __restrict__ vectors, float* dots) {
  const FrameQuery query = table.queries[blockIdx.x];
  const int t = own_frame();
  if (t >= query.frames) return;
  const float* frame = frames + int64_t{query.first_frame + t} * width;
  float sum = 0;
  for (const int k : lane_stride(width)) sum += frame[k] * vectors[int64_t{blockIdx.x} * width + k];
  sum = warp_sum(sum);
  if (lane() == 0) dots[query.first_pair + t] = sum;
}

__global__ void weigh_frames(QueryTable table, int width, const float* __restrict__ frames,
                             const float* __restrict__ weights, float* sums, FloatsOut narrow_sums) {
  const FrameQuery query = table.queries[blockIdx.x];
  const int k = own_column();
  float sum = 0;
  for (const int t : share_of_frames(k < width ? query.frames : 0))
    sum += weights[query.first_pair + t] * frames[int64_t{query.first_frame + t} * width + k];
  sum = sum_over_warps(sum);
  if (k >= width || own_warp() != 0) return;
  sums[int64_t{blockIdx.x} * width + k] = sum;
  if (narrow_sums) narrow_sums.set(int64_t{blockIdx.x} * width + k, sum);
}

__global__ void spread_over_frames(QueryTable table, int width, const float* __restrict__ weights,
                                   const float* __restrict__ vectors, float* frames) {
  const FrameQuery leader = table.queries[blockIdx.x];
  const int t = own_frame();
  if (t >= leader.frames) return;
  float* frame = frames + int64_t{leader.first_frame + t} * width;
  for (int i = 0; i < leader.leads; ++i) {
    const float weight = weights[leader.first_pair + i * leader.frames + t];
    for (const int k : lane_stride(width)) frame[k] += weight * vectors[(int64_t{blockIdx.x} + i) * width + k];
  }
}

// These two have a block of one warp for each query.
__global__ void softmax_forward(QueryTable table, float scale, const float* __restrict__ scores, float* weights) {
  const FrameQuery query = table.queries[blockIdx.x];
  const float* x = scores + query.first_pair;
  float largest = -INFINITY, sum = 0;
  for (const int t : lane_stride(query.frames)) largest = fmaxf(largest, x[t]);
  largest = warp_max(largest);
  for (const int t : lane_stride(query.frames)) sum += expf(scale * (x[t] - largest));
  sum = warp_sum(sum);
  for (const int t : lane_stride(query.frames)) weights[query.first_pair + t] = expf(scale * (x[t] - largest)) / sum;
}

__global__ void softmax_backward(QueryTable table, float scale, const float* __restrict__ weights,
                                 const float* __restrict__ dweights, float* dscores) {
  const FrameQuery query = table.queries[blockIdx.x];
  const float *y = weights + query.first_pair, *dy = dweights + query.first_pair;
  float mean = 0;
  for (const int t : lane_stride(query.frames)) mean += y[t] * dy[t];
  mean = warp_sum(mean);
  for (const int t : lane_stride(query.frames)) dscores[query.first_pair + t] = scale * y[t] * (dy[t] - mean);
}

}  // namespace

void run(CudaStream& stream, const FrameDots& a) {
  launch(stream, frame_dots, warp_per_frame(a.table), a.table, a.frames.cols, a.frames.as<float>(),
         a.vectors.as<float>(), a.dots.as<float>());
}

void run(CudaStream& stream, const WeightedFrames& a) {
  launch(stream, weigh_frames, lane_per_column(a.table, a.frames.cols), a.table, a.frames.cols, a.frames.as<float>(),
         a.weights.as<float>(), a.sums.as<float>(), a.narrow_sums);
}

void run(CudaStream& stream, const SpreadOverFrames& a) {
  launch(stream, spread_over_frames, warp_per_frame(a.table), a.table, a.frames.cols, a.weights.as<float>(),
         a.vectors.as<float>(), a.frames.as<float>());
}

void run(CudaStream& stream, const FrameSoftmaxForward& a) {
  launch(stream, softmax_forward, block_per_row(a.table.count, kWarp), a.table, a.scale, a.scores.as<float>(),
         a.weights.as<float>());
}

void run(CudaStream& stream, const FrameSoftmaxBackward& a) {
  launch(stream, softmax_backward, block_per_row(a.table.count, kWarp), a.table, a.scale, a.weights.as<float>(),
         a.dweights.as<float>(), a.dscores.as<float>());
}

}  // namespace ds::kernels
