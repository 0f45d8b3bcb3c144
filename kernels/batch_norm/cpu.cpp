#include <algorithm>
#include <cmath>

#include "kernels/base/cpu/row_sums.h"
#include "kernels/batch_norm/batch_norm.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const BatchNormSums& a) {
  const ConstMatrix x = matrix_of(a.x);
  double* sums = a.sums.as<double>();
  sum_rows(stream, x.rows, x.cols, sums, 2 * x.cols, [x](Range rows, double* __restrict partial) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t c = 0; c < x.cols; ++c) {
        const double value = x.row(r)[c];
        partial[c] += value;
        partial[x.cols + c] += value * value;
      }
    }
  });
  sums[2 * x.cols] = static_cast<double>(x.rows);
}

void run(CpuStream& /*stream*/, const BatchNormMoments& a) {
  const int64_t channels = a.running_mean.size();
  float* running_mean = a.running_mean.as<float>();
  float* running_var = a.running_var.as<float>();
  float* moments = a.moments.as<float>();
  const double* sums = a.sums.given() ? a.sums.as<double>() : nullptr;
  for (int64_t c = 0; c < channels; ++c) {
    double mean = running_mean[c], variance = running_var[c];
    if (sums != nullptr) {
      const double rows = std::max(sums[2 * channels], 1.0);
      mean = sums[c] / rows;
      variance = std::max(sums[channels + c] / rows - mean * mean, 0.0);  // in this order a NaN stays
      if (rows > 1) {
        running_mean[c] += static_cast<float>(a.momentum * (mean - running_mean[c]));
        running_var[c] += static_cast<float>(a.momentum * (variance * rows / (rows - 1) - running_var[c]));
      }
    }
    moments[c] = static_cast<float>(mean);
    moments[channels + c] = static_cast<float>(1 / std::sqrt(variance + a.epsilon));
  }
}

void run(CpuStream& stream, const BatchNormForward& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  const float* mean = a.moments.as<float>();
  const float* rstd = mean + x.cols;
  const float* weight = a.weight.as<float>();
  const float* bias = a.bias.as<float>();
  stream.parallel_ranges(x.rows, x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t c = 0; c < x.cols; ++c) y.row(r)[c] = (x.row(r)[c] - mean[c]) * rstd[c] * weight[c] + bias[c];
    }
  });
}

void run(CpuStream& stream, const BatchNormGradientSums& a) {
  const ConstMatrix x = matrix_of(a.x), dy = matrix_of(a.dy);
  const float* mean = a.moments.as<float>();
  const float* rstd = mean + x.cols;
  double* sums = a.sums.as<double>();
  sum_rows(stream, x.rows, x.cols, sums, 2 * x.cols, [&](Range rows, double* __restrict partial) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t c = 0; c < x.cols; ++c) {
        const double gradient = dy.row(r)[c];
        partial[c] += gradient;
        partial[x.cols + c] += gradient * ((x.row(r)[c] - mean[c]) * rstd[c]);
      }
    }
  });
  sums[2 * x.cols] = static_cast<double>(x.rows);
  float* dbias = a.dbias.as<float>();
  float* dweight = a.dweight.as<float>();
  for (int64_t c = 0; c < x.cols; ++c) {
    dbias[c] += static_cast<float>(sums[c]);
    dweight[c] += static_cast<float>(sums[x.cols + c]);
  }
}

void run(CpuStream& stream, const BatchNormBackward& a) {
  const ConstMatrix x = matrix_of(a.x), dy = matrix_of(a.dy);
  if (x.rows == 0) return;
  const Matrix dx = matrix_of(a.dx);
  const float* mean = a.moments.as<float>();
  const float* rstd = mean + x.cols;
  const float* weight = a.weight.as<float>();
  const double* sums = a.sums.as<double>();
  const Buffer means = stream.allocate_array<float>(2 * x.cols);
  for (int64_t i = 0; i < 2 * x.cols; ++i) means.as<float>()[i] = static_cast<float>(sums[i] / sums[2 * x.cols]);
  const float* mean_dy = means.as<float>();
  const float* mean_dy_n = mean_dy + x.cols;
  stream.parallel_ranges(x.rows, x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t c = 0; c < x.cols; ++c) {
        const float n = (x.row(r)[c] - mean[c]) * rstd[c];
        dx.row(r)[c] = weight[c] * rstd[c] * (dy.row(r)[c] - mean_dy[c] - n * mean_dy_n[c]);
      }
    }
  });
}

}  // namespace ds::kernels
