// BatchNorm: the small steps between the passes over memory, with one thread to a channel.
#include "kernels/batch_norm/batch_norm.h"
#include "kernels/group_norm/cuda_passes.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

struct StoreSums {
  double* out;
  int64_t rows, channels;

  __device__ void operator()(int64_t c, const double* sums) const {
    out[c] = sums[0];
    out[channels + c] = sums[1];
    if (c == 0) out[2 * channels] = static_cast<double>(rows);
  }
};

struct StoreGradients {
  StoreSums store;
  float *dweight, *dbias;

  __device__ void operator()(int64_t c, const double* sums) const {
    store(c, sums);
    dbias[c] += static_cast<float>(sums[0]);
    dweight[c] += static_cast<float>(sums[1]);
  }
};

// `sums` is null in inference.
__global__ void find_moments(int64_t channels, float epsilon, float momentum, const double* __restrict__ sums,
                             float* running_mean, float* running_var, float* moments) {
  for (const int64_t c : grid_stride(channels)) {
    double mean = running_mean[c];
    double variance = running_var[c];
    if (sums != nullptr) {
      const double rows = sums[2 * channels];
      mean = sums[c] / fmax(rows, 1.0);
      variance = sums[channels + c] / fmax(rows, 1.0) - mean * mean;
      if (variance < 0) variance = 0;
      if (rows >= 2) {
        running_mean[c] += static_cast<float>(momentum * (mean - running_mean[c]));
        running_var[c] += static_cast<float>(momentum * (variance * rows / (rows - 1) - running_var[c]));
      }
    }
    moments[c] = static_cast<float>(mean);
    moments[channels + c] = static_cast<float>(1 / sqrt(variance + epsilon));
  }
}

__global__ void find_gradient_means(int64_t channels, const double* __restrict__ sums, const float* __restrict__ weight,
                                    float* means) {
  for (const int64_t c : grid_stride(channels)) {
    const double factor = weight[c] / sums[2 * channels];
    means[c] = static_cast<float>(sums[c] * factor);
    means[channels + c] = static_cast<float>(sums[channels + c] * factor);
  }
}

template <class Args>
ChannelNorm over_all_rows(const Args& a) {
  return {{1, a.x.rows}, a.x, a.moments, a.weight, a.bias, a.activation};
}

}  // namespace

void run(CudaStream& stream, const BatchNormSums& a) {
  const ChannelNorm norm{.spans = {1, a.x.rows}, .x = a.x};
  norm.sum_powers(stream).add_up(stream, StoreSums{a.sums.as<double>(), a.x.rows, a.x.cols});
}

void run(CudaStream& stream, const BatchNormMoments& a) {
  const int64_t channels = a.running_mean.size();
  launch(stream, find_moments, grid_for(channels), channels, a.epsilon, a.momentum,
         a.sums.given() ? a.sums.as<double>() : nullptr, a.running_mean.as<float>(), a.running_var.as<float>(),
         a.moments.as<float>());
}

void run(CudaStream& stream, const BatchNormForward& a) { over_all_rows(a).normalize(stream, a.y, a.narrow_y); }

void run(CudaStream& stream, const BatchNormGradientSums& a) {
  const StoreGradients store{{a.sums.as<double>(), a.x.rows, a.x.cols}, a.dweight.as<float>(), a.dbias.as<float>()};
  over_all_rows(a).sum_gradient_terms(stream, a.dy).add_up(stream, store);
}

void run(CudaStream& stream, const BatchNormBackward& a) {
  if (a.x.rows == 0) return;
  const Buffer means = stream.allocate_array<float>(2 * a.x.cols);
  launch(stream, find_gradient_means, grid_for(a.x.cols), a.x.cols, a.sums.as<double>(), a.weight.as<float>(),
         means.as<float>());
  over_all_rows(a).set_input_gradient(stream, a.dy, means.as<float>(), a.dx);
}

}  // namespace ds::kernels
