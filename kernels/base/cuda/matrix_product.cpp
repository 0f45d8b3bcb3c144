#include <limits>

#include "common/error.h"
#include "kernels/base/cuda/libraries.h"
#include "kernels/base/cuda/matrix.h"

namespace ds::kernels::cuda {
namespace {

int narrow(int64_t size) {
  if (size > std::numeric_limits<int>::max()) fail("cuBLAS cannot take a matrix {} long. Use a smaller batch.", size);
  return static_cast<int>(size);
}

cublasOperation_t operation(const Matrix& m) { return m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

// cuBLAS is column-major, where each of our matrices is its own transpose, so it computes c^T = b^T a^T.
void multiply(CudaStream& stream, const Matrix& a, const Matrix& b, float beta, float* c) {
  if (a.rows == 0 || b.cols == 0) return;
  const float alpha = 1;
  DS_CUBLAS(cublasSgemm_v2, cublas_handle(stream), operation(b), operation(a), narrow(b.cols), narrow(a.rows),
            narrow(a.cols), &alpha, b.data, narrow(b.stride), a.data, narrow(a.stride), &beta, c, narrow(b.cols));
}

}  // namespace

void set_product(CudaStream& stream, const Matrix& a, const Matrix& b, float* c) {
  if (a.cols == 0) return stream.zero(c, a.rows * b.cols * sizeof(float));
  multiply(stream, a, b, 0, c);
}

void add_product(CudaStream& stream, const Matrix& a, const Matrix& b, float* c) {
  if (a.cols > 0) multiply(stream, a, b, 1, c);
}

}  // namespace ds::kernels::cuda
