// Cross-entropy with one warp to a row. The softmax is never stored.
#include <cmath>

#include "kernels/base/cuda/reduce.cuh"
#include "kernels/cross_entropy/cross_entropy.h"

namespace ds::kernels {
namespace {

using namespace cuda;

struct DeviceTargets {
  const int32_t* labels;
  const float* spread;
  float gold, total;
};

DeviceTargets on_device(const SoftTargets& targets, const Table& labels) {
  return {labels.as<int32_t>(), targets.spread.as<float>(), targets.gold, targets.total};
}

__global__ void row_losses(int64_t rows, int width, DeviceTargets targets, const float* __restrict__ scores,
                           float* loss, float* log_sums) {
  for (const int64_t row : warp_stride(rows)) {
    const float* x = scores + row * width;
    float largest = -INFINITY, sum = 0, weighted = 0;
    for (const int k : lane_stride(width)) largest = fmaxf(largest, x[k]);
    largest = warp_max(largest);
    for (const int k : lane_stride(width)) {
      sum += expf(x[k] - largest);
      if (targets.spread != nullptr) weighted += targets.spread[k] * (x[k] - largest);
    }
    const float log_sum = logf(warp_sum(sum));
    weighted = warp_sum(weighted);
    if (lane() == 0) {
      loss[row] = targets.total * log_sum - targets.gold * (x[targets.labels[row]] - largest) - weighted;
      log_sums[row] = largest + log_sum;
    }
  }
}

__global__ void row_gradient(int width, DeviceTargets targets, const float* __restrict__ x,
                             const float* __restrict__ log_sums, const float* __restrict__ dloss, float* dx) {
  const int64_t row = blockIdx.x, first = row * width;
  for (const int k : block_stride(width)) {
    const float weight =
        (targets.spread != nullptr ? targets.spread[k] : 0.0F) + (k == targets.labels[row] ? targets.gold : 0.0F);
    dx[first + k] = dloss[row] * (targets.total * expf(x[first + k] - log_sums[row]) - weight);
  }
}

__global__ void find_hits(int64_t rows, int width, const int32_t* __restrict__ labels, const float* __restrict__ x,
                          float* hits) {
  for (const int64_t row : warp_stride(rows)) {
    int rivals = 0;
    for (const int k : lane_stride(width)) rivals += spoils_hit(x + row * width, k, labels[row]) ? 1 : 0;
    rivals = warp_sum(rivals);
    if (lane() == 0) hits[row] = rivals == 0 ? 1.0F : 0.0F;
  }
}

__global__ void sum_sequences(int64_t count, const int32_t* __restrict__ offsets, const float* __restrict__ x,
                              float* sums) {
  for (const int64_t s : warp_stride(count)) {
    double sum = 0;
    for (const int t : lane_stride(offsets[s + 1] - offsets[s])) sum += x[offsets[s] + t];
    sum = warp_sum(sum);
    if (lane() == 0) sums[s] = static_cast<float>(sum);
  }
}

}  // namespace

void run(CudaStream& stream, const CrossEntropyForward& a) {
  const Table labels = stream.table(a.targets.labels);
  launch(stream, row_losses, warp_per_row(a.x.rows), a.x.rows, a.x.cols, on_device(a.targets, labels), a.x.as<float>(),
         a.loss.as<float>(), a.log_sums.as<float>());
}

void run(CudaStream& stream, const CrossEntropyBackward& a) {
  const Table labels = stream.table(a.targets.labels);
  launch(stream, row_gradient, block_per_row(a.x.rows, a.x.cols), a.x.cols, on_device(a.targets, labels),
         a.x.as<float>(), a.log_sums.as<float>(), a.dloss.as<float>(), a.dx.as<float>());
}

void run(CudaStream& stream, const FindHits& a) {
  const Table labels = stream.table(a.labels);
  launch(stream, find_hits, warp_per_row(a.x.rows), a.x.rows, a.x.cols, labels.as<int32_t>(), a.x.as<float>(),
         a.hits.as<float>());
}

void run(CudaStream& stream, const SumSequences& a) {
  const Table offsets = stream.table(a.layout.offsets());
  launch(stream, sum_sequences, warp_per_row(a.layout.count()), a.layout.count(), offsets.as<int32_t>(),
         a.x.as<float>(), a.sums.as<float>());
}

}  // namespace ds::kernels
