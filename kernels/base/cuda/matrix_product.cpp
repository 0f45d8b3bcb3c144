#include <limits>

#include "common/error.h"
#include "kernels/base/cuda/libraries.h"
#include "kernels/base/cuda/narrow.h"

namespace ds::kernels::cuda {
namespace {

int as_int(int64_t size) {
  if (size > std::numeric_limits<int>::max()) fail("cuBLAS cannot take a matrix {} long. Use a smaller batch.", size);
  return static_cast<int>(size);
}

cublasOperation_t operation(const Matrix& m) { return m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

// cuBLAS is column-major, where each of our matrices is its own transpose, so it computes c^T = b^T a^T.
void multiply(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, float beta, float* c) {
  if (a.rows == 0 || b.cols == 0) return;
  for (const Matrix& factor : {a, b}) {
    if (factor.dtype != DType::f32) require_dtype(factor.dtype, weight_type(precision));
  }
  const float alpha = 1;
  const int m = as_int(b.cols), n = as_int(a.rows);
  const auto gemm_ex = [&](int64_t depth, cudaDataType type, cublasComputeType_t compute, const void* left,
                           int64_t left_stride, const void* right, int64_t right_stride) {
    DS_CUBLAS(cublasGemmEx, cublas_handle(stream), operation(b), operation(a), m, n, as_int(depth), &alpha, right, type,
              as_int(right_stride), left, type, as_int(left_stride), &beta, c, CUDA_R_32F, m, compute,
              CUBLAS_GEMM_DEFAULT);
  };
  if (precision == Precision::fp32) {
    DS_CUBLAS(cublasSgemm_v2, cublas_handle(stream), operation(b), operation(a), m, n, as_int(a.cols), &alpha,
              static_cast<const float*>(b.data), as_int(b.stride), static_cast<const float*>(a.data), as_int(a.stride),
              &beta, c, m);
  } else if (precision == Precision::tf32) {
    gemm_ex(a.cols, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, a.data, a.stride, b.data, b.stride);
  } else {
    const auto [left, right] = narrow_factors(stream, precision, a, b);
    const int64_t depth = (a.cols + kTensorCoreUnit - 1) / kTensorCoreUnit * kTensorCoreUnit;
    gemm_ex(depth, precision == Precision::bf16 ? CUDA_R_16BF : CUDA_R_16F, CUBLAS_COMPUTE_32F, left.data, left.stride,
            right.data, right.stride);
  }
}

}  // namespace

void set_product(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, float* c) {
  if (a.cols == 0) return stream.zero(c, a.rows * b.cols * sizeof(float));
  multiply(stream, precision, a, b, 0, c);
}

void add_product(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, float* c) {
  if (a.cols > 0) multiply(stream, precision, a, b, 1, c);
}

}  // namespace ds::kernels::cuda
