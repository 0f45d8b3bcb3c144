#include "kernels/base/cuda/batched_product.h"

#include "kernels/base/cuda/gemm_call.h"
#include "kernels/base/cuda/libraries.h"

namespace ds::kernels::cuda {

void set_products(CudaStream& stream, Precision precision, int64_t count, const MatrixSeries& a, const MatrixSeries& b,
                  const ProductSeries& c) {
  if (count == 0 || a.first.rows == 0 || b.first.cols == 0) return;
  const auto operation = [](const Matrix& m) { return m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const float alpha = 1, beta = 0;
  DS_CUBLAS(cublasGemmStridedBatchedEx, cublas_handle(stream), operation(b.first), operation(a.first),
            as_blas_int(b.first.cols), as_blas_int(a.first.rows), as_blas_int(a.first.cols), &alpha, b.first.data,
            blas_type(b.first.dtype), as_blas_int(b.first.stride), b.step, a.first.data, blas_type(a.first.dtype),
            as_blas_int(a.first.stride), a.step, &beta, c.first.data, blas_type(c.first.dtype), as_blas_int(c.stride),
            c.step, as_blas_int(count),
            precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

}  // namespace ds::kernels::cuda
