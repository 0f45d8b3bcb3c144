// Group normalisation: the small steps between the passes over memory, with one thread to a group.
#include "kernels/base/cuda/filter_taps.cuh"
#include "kernels/conv1d/cuda_methods.h"
#include "kernels/group_norm/cuda_passes.cuh"
#include "kernels/group_norm/group_norm.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// [sequences, 2, channels]
struct StoreChannelSums {
  double* data;
  int64_t channels;

  __device__ void operator()(int64_t column, const double* sums) const {
    const int64_t at = column + column / channels * channels;
    data[at] = sums[0];
    data[at + channels] = sums[1];
  }
};

Buffer channel_sums(CudaStream& stream, const SlabPairs& pairs, int64_t channels) {
  Buffer sums = stream.allocate_array<double>(2 * pairs.columns);
  pairs.add_up(stream, StoreChannelSums{sums.as<double>(), channels});
  return sums;
}

__global__ void set_group_moments(Spans spans, int64_t channels, int64_t groups, const double* __restrict__ sums,
                                  float* moments) {
  for (const int64_t i : grid_stride(spans.count * groups)) {
    const int64_t s = i / groups, first = 2 * s * channels;
    SequenceGroups{spans.length(s), channels, channels / groups}.set_moments(i % groups, sums + first, moments + first);
  }
}

// The sequences take turns, since all add into the same gradients.
__global__ void set_group_gradient_means(Spans spans, int64_t channels, int64_t groups, const double* __restrict__ sums,
                                         const float* __restrict__ weight, float* means, float* dweight, float* dbias) {
  for (const int64_t g : grid_stride(groups)) {
    for (int32_t s = 0; s < spans.count; ++s) {
      const int64_t first = 2 * channels * s;
      const SequenceGroups sequence{spans.length(s), channels, channels / groups};
      sequence.set_gradient_means(g, sums + first, weight, means + first, dweight, dbias);
    }
  }
}

void normalize_groups(CudaStream& stream, const GroupNormForward& a, const ComputedRows* computed) {
  const ChannelNorm norm{spans_of(stream, a.layout), a.x, a.moments, a.weight, a.bias, a.activation, computed};
  const Buffer sums = channel_sums(stream, norm.sum_powers(stream), a.x.cols);
  launch(stream, set_group_moments, grid_for(int64_t{a.layout.count()} * a.groups), norm.spans, a.x.cols, a.groups,
         sums.as<double>(), a.moments.as<float>());
  norm.normalize(stream, a.y, {});
}

}  // namespace

void run(CudaStream& stream, const GroupNormForward& a) {
  if (a.source == nullptr) return normalize_groups(stream, a, nullptr);
  const auto direct = as_one_channel(stream, *a.source, a.y);
  if (!direct || a.source->x_layout.count() != 1 || !in_whole_units(a.weight, a.bias)) {
    run(stream, *a.source);
    return normalize_groups(stream, a, nullptr);
  }
  const Buffer by_tap = taps_first(stream, direct->weight);
  const Conv1dShape& shape = a.source->shape;
  const ComputedRows computed{{stream, *direct},
                              {by_tap.as<float>(), a.source->bias.as<float>(), shape.kernel, shape.out_channels}};
  normalize_groups(stream, a, &computed);
}

void run(CudaStream& stream, const GroupNormBackward& a) {
  const ChannelNorm norm{spans_of(stream, a.layout), a.x, a.moments, a.weight, a.bias, a.activation};
  const Buffer sums = channel_sums(stream, norm.sum_gradient_terms(stream, a.gradient), a.x.cols);
  const Buffer means = stream.allocate_array<float>(a.moments.size());
  launch(stream, set_group_gradient_means, grid_for(a.groups), norm.spans, a.x.cols, a.groups, sums.as<double>(),
         a.weight.as<float>(), means.as<float>(), a.dweight.as<float>(), a.dbias.as<float>());
  norm.set_input_gradient(stream, a.gradient, means.as<float>(), a.gradient);
}

}  // namespace ds::kernels
