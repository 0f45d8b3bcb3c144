// Weight normalisation: a sum down each column, then one thread to an element.
#include <cmath>

#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/weight_norm/weight_norm.h"

namespace ds::kernels {
namespace {

using namespace cuda;

struct ColumnDotTerms {
  const float *a, *b;
  int64_t width;

  __device__ void operator()(int64_t row, int64_t column, double* sum) const {
    *sum += a[row * width + column] * b[row * width + column];
  }
};

struct StoreColumnNorm {
  float* norms;

  __device__ void operator()(int64_t k, const double* sum) const { norms[k] = static_cast<float>(sqrt(*sum)); }
};

struct StoreLengthGradient {
  const float* norms;
  float *dg, *share_of_v;

  __device__ void operator()(int64_t k, const double* sum) const {
    const auto along = static_cast<float>(*sum / norms[k]);
    dg[k] += along;
    share_of_v[k] = along / norms[k];
  }
};

__global__ void rescale_columns(int64_t count, int64_t width, const float* __restrict__ v, const float* __restrict__ g,
                                const float* __restrict__ norms, float* w) {
  for (const int64_t i : grid_stride(count)) w[i] = v[i] * (g[i % width] / norms[i % width]);
}

__global__ void add_direction_gradient(int64_t count, int64_t width, const float* __restrict__ v,
                                       const float* __restrict__ g, const float* __restrict__ norms,
                                       const float* __restrict__ share_of_v, const float* __restrict__ dw, float* dv) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t k = i % width;
    dv[i] += (dw[i] - v[i] * share_of_v[k]) * (g[k] / norms[k]);
  }
}

}  // namespace

void run(CudaStream& stream, const WeightNormForward& a) {
  const float* v = a.v.as<float>();
  sum_columns<1>(stream, a.v.rows, a.v.cols, ColumnDotTerms{v, v, a.v.cols}, StoreColumnNorm{a.norms.as<float>()});
  launch(stream, rescale_columns, grid_for(a.v.size()), a.v.size(), a.v.cols, v, a.g.as<float>(), a.norms.as<float>(),
         a.w.as<float>());
}

void run(CudaStream& stream, const WeightNormBackward& a) {
  const float *v = a.v.as<float>(), *dw = a.dw.as<float>(), *norms = a.norms.as<float>();
  const Buffer share_of_v = stream.allocate_array<float>(a.v.cols);
  sum_columns<1>(stream, a.v.rows, a.v.cols, ColumnDotTerms{v, dw, a.v.cols},
                 StoreLengthGradient{norms, a.dg.as<float>(), share_of_v.as<float>()});
  launch(stream, add_direction_gradient, grid_for(a.v.size()), a.v.size(), a.v.cols, v, a.g.as<float>(), norms,
         share_of_v.as<float>(), dw, a.dv.as<float>());
}

}  // namespace ds::kernels
