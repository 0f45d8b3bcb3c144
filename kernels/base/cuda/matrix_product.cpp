#include <limits>

#include "common/error.h"
#include "kernels/base/cuda/gemm_call.h"
#include "kernels/base/cuda/libraries.h"
#include "kernels/base/cuda/narrow.h"

namespace ds::kernels::cuda {
namespace {

GemmFactor gemm_factor(const Matrix& m, const void* data, int64_t stride) {
  return {data, as_blas_int(stride), m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N};
}

void gemm_ex(CudaStream& stream, const GemmCall& call, cublasComputeType_t compute, float beta, Product c) {
  const float alpha = 1;
  const cudaDataType type = blas_type(call.type);
  DS_CUBLAS(cublasGemmEx, cublas_handle(stream), call.first.operation, call.second.operation, call.m, call.n, call.k,
            &alpha, call.first.data, type, call.first.stride, call.second.data, type, call.second.stride, &beta, c.data,
            blas_type(c.dtype), call.m, compute, CUBLAS_GEMM_DEFAULT);
}

void multiply_wide(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, float beta, Product c) {
  for (const DType type : {a.dtype, b.dtype, c.dtype}) require_dtype(type, DType::f32);
  const GemmCall call{as_blas_int(b.cols),
                      as_blas_int(a.rows),
                      as_blas_int(a.cols),
                      DType::f32,
                      gemm_factor(b, b.data, b.stride),
                      gemm_factor(a, a.data, a.stride)};
  if (precision == Precision::tf32) return gemm_ex(stream, call, CUBLAS_COMPUTE_32F_FAST_TF32, beta, c);
  const float alpha = 1;
  DS_CUBLAS(cublasSgemm_v2, cublas_handle(stream), call.first.operation, call.second.operation, call.m, call.n, call.k,
            &alpha, static_cast<const float*>(b.data), call.first.stride, static_cast<const float*>(a.data),
            call.second.stride, &beta, static_cast<float*>(c.data), call.m);
}

// Tensor cores want 16 bytes in every pointer and stride, and in each dimension that runs along memory in any operand.
struct NarrowProduct {
  NarrowProduct(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, Product c) {
    for (const DType type : {a.dtype, b.dtype, c.dtype}) {
      if (type != DType::f32) require_dtype(type, weight_type(precision));
    }
    const int64_t rows = a.transposed ? in_narrow_units(a.rows) : a.rows, cols = in_narrow_units(b.cols);
    const int64_t depth = a.transposed && !b.transposed ? a.cols : in_narrow_units(a.cols);
    factors = narrow_factors(stream, precision, {a, rows, depth}, {b, depth, cols});
    call = {as_blas_int(cols),
            as_blas_int(rows),
            as_blas_int(depth),
            weight_type(precision),
            gemm_factor(b, factors[1].data, factors[1].stride),
            gemm_factor(a, factors[0].data, factors[0].stride)};
    fits_result = rows == a.rows && cols == b.cols && reinterpret_cast<uintptr_t>(c.data) % 16 == 0;
  }

  std::array<NarrowMatrix, 2> factors;
  GemmCall call;
  bool fits_result;
};

void multiply(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, float beta, Product c) {
  if (a.rows == 0 || b.cols == 0) return;
  if (!is_narrow(weight_type(precision))) return multiply_wide(stream, precision, a, b, beta, c);
  const NarrowProduct product(stream, precision, a, b, c);
  if (product.fits_result) return gemm_ex(stream, product.call, CUBLAS_COMPUTE_32F, beta, c);
  const Buffer padded = stream.allocate_array<float>(int64_t{product.call.m} * product.call.n);
  gemm_ex(stream, product.call, CUBLAS_COMPUTE_32F, 0, padded.as<float>());
  take_product(stream, padded.as<float>(), product.call.m, a.rows, b.cols, beta != 0, c);
}

}  // namespace

int as_blas_int(int64_t size) {
  if (size > std::numeric_limits<int>::max()) fail("cuBLAS cannot take a matrix {} long. Use a smaller batch.", size);
  return static_cast<int>(size);
}

cudaDataType blas_type(DType type) {
  return type == DType::bf16 ? CUDA_R_16BF : type == DType::f16 ? CUDA_R_16F : CUDA_R_32F;
}

void set_product(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, Product c) {
  if (a.cols == 0) return stream.zero(c.data, a.rows * b.cols * size_of(c.dtype));
  multiply(stream, precision, a, b, 0, c);
}

void add_product(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, Product c) {
  if (a.cols > 0) multiply(stream, precision, a, b, 1, c);
}

bool set_product_with_bias(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b,
                           const Matrix& bias, Product c) {
  if (a.rows == 0 || a.cols == 0) return false;
  const NarrowProduct product(stream, precision, a, b, c);
  if (!product.fits_result) return false;
  const Matrix none{nullptr, 0, 0};
  const NarrowMatrix row = narrow_factors(stream, precision, {bias, 1, bias.cols}, {none, 0, 0})[0];
  return multiply_with_bias(stream, product.call, row.data, c.data);
}

}  // namespace ds::kernels::cuda
