// Group normalisation, one sequence after another: at the rate of a waveform, one is enough to fill the GPU.
#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/group_norm/group_norm.h"

namespace ds::kernels {
namespace {

using namespace cuda;

struct GroupNormSequence {
  SequenceGroups groups;
  const float *x, *moments;

  __host__ __device__ int64_t size() const { return groups.frames * groups.channels; }
  __device__ float inverse_deviation(int64_t c) const { return moments[groups.channels + c]; }
  __device__ float normalized(int64_t i, int64_t c) const { return (x[i] - moments[c]) * inverse_deviation(c); }
};

struct ValuesAndSquares {
  GroupNormSequence sequence;

  __device__ void operator()(int64_t row, int64_t column, double* sums) const {
    const double value = sequence.x[row * sequence.groups.channels + column];
    sums[0] += value;
    sums[1] += value * value;
  }
};

struct GroupGradientTerms {
  GroupNormSequence sequence;
  const float* dy;

  __device__ void operator()(int64_t row, int64_t column, double* sums) const {
    const int64_t i = row * sequence.groups.channels + column;
    sums[0] += dy[i];
    sums[1] += dy[i] * sequence.normalized(i, column);
  }
};

struct StoreChannelSums {
  double* data;
  int64_t channels;

  __device__ void operator()(int64_t column, const double* sums) const {
    data[column] = sums[0];
    data[channels + column] = sums[1];
  }
};

__global__ void set_group_moments(SequenceGroups groups, const double* __restrict__ sums, float* moments) {
  for (const int64_t g : grid_stride(groups.channels / groups.group_size)) groups.set_moments(g, sums, moments);
}

__global__ void set_group_gradient_means(SequenceGroups groups, const double* __restrict__ sums,
                                         const float* __restrict__ weight, float* means, float* dweight, float* dbias) {
  for (const int64_t g : grid_stride(groups.channels / groups.group_size))
    groups.set_gradient_means(g, sums, weight, means, dweight, dbias);
}

__global__ void normalize_groups(GroupNormSequence s, const float* __restrict__ weight, const float* __restrict__ bias,
                                 float* y) {
  for (const int64_t i : grid_stride(s.size())) {
    const int64_t c = i % s.groups.channels;
    y[i] = s.normalized(i, c) * weight[c] + bias[c];
  }
}

__global__ void normalize_group_gradient(GroupNormSequence s, const float* __restrict__ weight,
                                         const float* __restrict__ means, float* gradient) {
  for (const int64_t i : grid_stride(s.size())) {
    const int64_t c = i % s.groups.channels;
    const float centred = gradient[i] * weight[c] - means[c];
    gradient[i] = (centred - s.normalized(i, c) * means[s.groups.channels + c]) * s.inverse_deviation(c);
  }
}

template <class Args>
GroupNormSequence group_norm_sequence(const Args& a, int32_t s) {
  const int64_t channels = a.x.cols;
  return {{a.layout.length(s), channels, channels / a.groups},
          a.x.template as<float>() + a.layout.offset(s) * channels,
          a.moments.template as<float>() + 2 * channels * s};
}

}  // namespace

void run(CudaStream& stream, const GroupNormForward& a) {
  const int64_t channels = a.x.cols;
  const Buffer sums = stream.allocate_array<double>(2 * channels);
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    const GroupNormSequence sequence = group_norm_sequence(a, s);
    sum_columns<2>(stream, a.layout.length(s), channels, ValuesAndSquares{sequence},
                   StoreChannelSums{sums.as<double>(), channels});
    launch(stream, set_group_moments, grid_for(a.groups), sequence.groups, sums.as<double>(),
           a.moments.as<float>() + 2 * channels * s);
    launch(stream, normalize_groups, grid_for(sequence.size()), sequence, a.weight.as<float>(), a.bias.as<float>(),
           a.y.as<float>() + a.layout.offset(s) * channels);
  }
}

void run(CudaStream& stream, const GroupNormBackward& a) {
  const int64_t channels = a.x.cols;
  const Buffer sums = stream.allocate_array<double>(2 * channels), means = stream.allocate_array<float>(2 * channels);
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    const GroupNormSequence sequence = group_norm_sequence(a, s);
    float* gradient = a.gradient.as<float>() + a.layout.offset(s) * channels;
    sum_columns<2>(stream, a.layout.length(s), channels, GroupGradientTerms{sequence, gradient},
                   StoreChannelSums{sums.as<double>(), channels});
    launch(stream, set_group_gradient_means, grid_for(a.groups), sequence.groups, sums.as<double>(),
           a.weight.as<float>(), means.as<float>(), a.dweight.as<float>(), a.dbias.as<float>());
    launch(stream, normalize_group_gradient, grid_for(sequence.size()), sequence, a.weight.as<float>(),
           means.as<float>(), gradient);
  }
}

}  // namespace ds::kernels
