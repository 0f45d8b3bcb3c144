// BatchNorm: column sums in f64, then element-by-element passes. All are bound by memory bandwidth.
#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/batch_norm/batch_norm.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// x with the mean and rstd of its channels.
struct Normalised {
  const float* x;
  const float* moments;
  int64_t channels;

  __device__ float rstd(int64_t c) const { return moments[channels + c]; }
  __device__ float at(int64_t i, int64_t c) const { return (x[i] - moments[c]) * rstd(c); }
};

Normalised normalised(const In& x, const In& moments) { return {x.as<float>(), moments.as<float>(), x.cols}; }

struct Powers {
  const float* x;
  int64_t channels;

  __device__ void operator()(int64_t row, int64_t c, double* sums) const {
    const double value = x[row * channels + c];
    sums[0] += value;
    sums[1] += value * value;
  }
};

struct GradientTerms {
  Normalised n;
  const float* dy;

  __device__ void operator()(int64_t row, int64_t c, double* sums) const {
    const int64_t i = row * n.channels + c;
    sums[0] += dy[i];
    sums[1] += static_cast<double>(dy[i]) * n.at(i, c);
  }
};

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

__global__ void scale_and_shift(int64_t count, Normalised n, const float* __restrict__ weight,
                                const float* __restrict__ bias, float* y) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t c = i % n.channels;
    y[i] = n.at(i, c) * weight[c] + bias[c];
  }
}

__global__ void input_gradient(int64_t count, Normalised n, const float* __restrict__ weight,
                               const float* __restrict__ dy, const double* __restrict__ sums, float* dx) {
  const double per_row = 1 / sums[2 * n.channels];
  for (const int64_t i : grid_stride(count)) {
    const int64_t c = i % n.channels;
    const auto mean_dy = static_cast<float>(sums[c] * per_row);
    const auto mean_dy_n = static_cast<float>(sums[n.channels + c] * per_row);
    dx[i] = weight[c] * n.rstd(c) * (dy[i] - mean_dy - n.at(i, c) * mean_dy_n);
  }
}

}  // namespace

void run(CudaStream& stream, const BatchNormSums& a) {
  sum_columns<2>(stream, a.x.rows, a.x.cols, Powers{a.x.as<float>(), a.x.cols},
                 StoreSums{a.sums.as<double>(), a.x.rows, a.x.cols});
}

void run(CudaStream& stream, const BatchNormMoments& a) {
  const int64_t channels = a.running_mean.size();
  launch(stream, find_moments, grid_for(channels), channels, a.epsilon, a.momentum,
         a.sums.given() ? a.sums.as<double>() : nullptr, a.running_mean.as<float>(), a.running_var.as<float>(),
         a.moments.as<float>());
}

void run(CudaStream& stream, const BatchNormForward& a) {
  launch(stream, scale_and_shift, grid_for(a.x.size()), a.x.size(), normalised(a.x, a.moments), a.weight.as<float>(),
         a.bias.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const BatchNormGradientSums& a) {
  const StoreSums store{a.sums.as<double>(), a.x.rows, a.x.cols};
  sum_columns<2>(stream, a.x.rows, a.x.cols, GradientTerms{normalised(a.x, a.moments), a.dy.as<float>()},
                 StoreGradients{store, a.dweight.as<float>(), a.dbias.as<float>()});
}

void run(CudaStream& stream, const BatchNormBackward& a) {
  launch(stream, input_gradient, grid_for(a.x.size()), a.x.size(), normalised(a.x, a.moments), a.weight.as<float>(),
         a.dy.as<float>(), a.sums.as<double>(), a.dx.as<float>());
}

}  // namespace ds::kernels
