#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/base/cuda/matrix.h"

namespace ds::kernels::cuda {
namespace {

struct Elements {
  const float* x;
  int64_t stride;

  __device__ void operator()(int64_t row, int64_t column, double* sum) const { *sum += x[row * stride + column]; }
};

struct AddInto {
  float* sums;

  __device__ void operator()(int64_t column, const double* sum) const { sums[column] += static_cast<float>(*sum); }
};

}  // namespace

void add_column_sums(CudaStream& stream, const Matrix& x, float* sums) {
  sum_columns<1>(stream, x.rows, x.cols, Elements{static_cast<const float*>(x.data), x.stride}, AddInto{sums});
}

}  // namespace ds::kernels::cuda
