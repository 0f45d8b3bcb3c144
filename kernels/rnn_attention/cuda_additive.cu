// Additive and location-aware scores. The forward pass never stores its [pairs, width] values; the backward pass stores
// their gradient once, for two products in cuBLAS. Each element has one writer, so results repeat.
#include <cmath>

#include "kernels/base/cuda/matrix.h"
#include "kernels/rnn_attention/cuda_grids.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

struct Operands {
  QueryTable table;
  int width, channels, taps;  // without a location there are no channels
  const float *keys, *vectors, *gain, *previous, *filters, *mix;
  const float* f;  // [pairs, channels]

  __device__ float squashed(int64_t q, const FrameQuery& query, int t, int k) const {
    float u = keys[int64_t{query.first_frame + t} * width + k] + vectors[q * width + k];
    for (int c = 0; c < channels; ++c) u += mix[k * channels + c] * f[int64_t{query.first_pair + t} * channels + c];
    return tanhf(u);
  }
};

// A thread takes one of `count` items of the query blockIdx.x, own_item(), which may lie past the last.
Grid thread_per_item(const QueryTable& table, int64_t count) {
  return {dim3(table.count, ceil_div(count, kQueryThreads)), kQueryThreads};
}

__device__ int own_item() { return static_cast<int>(blockIdx.y * kQueryThreads + threadIdx.x); }

// The frames within `reach` of t.
__device__ Strided<int> frames_near(int t, int reach, int frames) {
  return {std::max(t - reach, 0), std::min(t + reach + 1, frames), 1};
}

__global__ void filter_previous(Operands x, float* f) {
  const FrameQuery query = x.table.queries[blockIdx.x];
  const int t = own_item() / x.channels, c = own_item() % x.channels, reach = x.taps / 2;
  if (t >= query.frames) return;
  float sum = 0;
  for (const int s : frames_near(t, reach, query.frames))
    sum += x.filters[c * x.taps + s - t + reach] * x.previous[query.first_pair + s];
  f[int64_t{query.first_pair} * x.channels + own_item()] = sum;
}

__global__ void score(Operands x, float* scores) {
  const FrameQuery query = x.table.queries[blockIdx.x];
  const int t = own_frame();
  if (t >= query.frames) return;
  float sum = 0;
  for (const int k : lane_stride(x.width)) sum += x.gain[k] * x.squashed(blockIdx.x, query, t, k);
  sum = warp_sum(sum);
  if (lane() == 0) scores[query.first_pair + t] = sum;
}

// du is [pairs, width], and only wanted with a location. dgains has a row for each query.
__global__ void score_gradients(Operands x, const float* __restrict__ dscores, float* du, float* dkeys, float* dvectors,
                                float* dgains) {
  const int k = own_column();
  const int64_t end = int64_t{blockIdx.x} + x.table.queries[blockIdx.x].leads;
  for (int64_t q = blockIdx.x; q < end; ++q) {
    const FrameQuery query = x.table.queries[q];
    float dvector = 0, dgain = 0;
    for (const int t : share_of_frames(k < x.width ? query.frames : 0)) {
      const float y = x.squashed(q, query, t, k), dscore = dscores[query.first_pair + t];
      const float gradient = dscore * x.gain[k] * (1 - y * y);
      if (x.channels > 0) du[int64_t{query.first_pair + t} * x.width + k] = gradient;
      dkeys[int64_t{query.first_frame + t} * x.width + k] += gradient;
      dvector += gradient;
      dgain += dscore * y;
    }
    dvector = sum_over_warps(dvector);
    dgain = sum_over_warps(dgain);
    if (k >= x.width || own_warp() != 0) continue;
    dvectors[q * x.width + k] = dvector;
    dgains[q * x.width + k] = dgain;
  }
}

__global__ void previous_gradient(Operands x, const float* __restrict__ df, float* dprevious) {
  const FrameQuery query = x.table.queries[blockIdx.x];
  const int s = own_frame(), reach = x.taps / 2;
  if (s >= query.frames) return;
  const Strided<int> seen_by = frames_near(s, reach, query.frames);
  float sum = 0;
  for (int t = seen_by.first + lane(); t < seen_by.last; t += kWarp) {
    for (int c = 0; c < x.channels; ++c)
      sum += df[int64_t{query.first_pair + t} * x.channels + c] * x.filters[c * x.taps + s - t + reach];
  }
  sum = warp_sum(sum);
  if (lane() == 0) dprevious[query.first_pair + s] = sum;
}

// dfilters has a row for each query.
__global__ void filter_gradients(Operands x, const float* __restrict__ df, float* dfilters) {
  const FrameQuery query = x.table.queries[blockIdx.x];
  const int c = own_item() / x.taps, shift = own_item() % x.taps - x.taps / 2;
  if (c >= x.channels) return;
  float sum = 0;
  for (int t = std::max(-shift, 0); t < query.frames - std::max(shift, 0); ++t)
    sum += df[int64_t{query.first_pair + t} * x.channels + c] * x.previous[query.first_pair + t + shift];
  dfilters[int64_t{blockIdx.x} * x.channels * x.taps + own_item()] = sum;
}

// Fills `f`, which has room for [pairs, channels].
Operands locate(CudaStream& stream, const QueryTable& table, const AdditiveOperands<In>& x, const Buffer& f) {
  const Operands operands{.table = table,
                          .width = static_cast<int>(x.keys.cols),
                          .channels = static_cast<int>(x.mix.cols),
                          .taps = static_cast<int>(x.filters.cols),
                          .keys = x.keys.as<float>(),
                          .vectors = x.vectors.as<float>(),
                          .gain = x.gain.as<float>(),
                          .previous = x.previous.as<float>(),
                          .filters = x.filters.as<float>(),
                          .mix = x.mix.as<float>(),
                          .f = f.as<float>()};
  launch(stream, filter_previous, thread_per_item(table, table.longest * x.mix.cols), operands, f.as<float>());
  return operands;
}

}  // namespace

void run(CudaStream& stream, const AdditiveScoresForward& a) {
  const Buffer f = stream.allocate_array<float>(a.scores.rows * a.x.mix.cols);
  launch(stream, score, warp_per_frame(a.table), locate(stream, a.table, a.x, f), a.scores.as<float>());
}

void run(CudaStream& stream, const AdditiveScoresBackward& a) {
  const int64_t queries = a.table.count, pairs = a.dscores.rows, width = a.x.keys.cols, channels = a.x.mix.cols;
  const Buffer f = stream.allocate_array<float>(pairs * channels);
  const Operands x = locate(stream, a.table, a.x, f);
  const Buffer du = stream.allocate_array<float>(channels > 0 ? pairs * width : 0);
  const Buffer dgains = stream.allocate_array<float>(queries * width);
  launch(stream, score_gradients, lane_per_column(a.table, width), x, a.dscores.as<float>(), du.as<float>(),
         a.dx.keys.as<float>(), a.dx.vectors.as<float>(), dgains.as<float>());
  add_column_sums(stream, {dgains.as<float>(), queries, width}, a.dx.gain.as<float>());
  if (channels == 0) return;

  const Matrix du_matrix{du.as<float>(), pairs, width};
  const Buffer df = stream.allocate_array<float>(pairs * channels);
  const Buffer dfilters = stream.allocate_array<float>(queries * a.x.filters.size());
  // With so few channels, rounding the factors would cost more than it saves.
  set_product(stream, Precision::fp32, du_matrix, matrix(a.x.mix), df.as<float>());
  add_product(stream, Precision::fp32, du_matrix.t(), {x.f, pairs, channels}, a.dx.mix.as<float>());
  launch(stream, previous_gradient, warp_per_frame(a.table), x, df.as<float>(), a.dx.previous.as<float>());
  launch(stream, filter_gradients, thread_per_item(a.table, a.x.filters.size()), x, df.as<float>(),
         dfilters.as<float>());
  add_column_sums(stream, {dfilters.as<float>(), queries, a.x.filters.size()}, a.dx.filters.as<float>());
}

}  // namespace ds::kernels
