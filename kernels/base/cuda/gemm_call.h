// A product of row-major matrices in cuBLAS's terms. cuBLAS is column-major, where each of our matrices is its own
// transpose, so it computes c^T = b^T a^T: its first factor is our second.
#pragma once

#include "kernels/base/cuda/matrix.h"
#include "kernels/base/cuda/tables.h"

namespace ds::kernels::cuda {

// Throws if cuBLAS cannot take a size.
int as_blas_int(int64_t size);
cudaDataType blas_type(DType type);

struct GemmFactor {
  const void* data;
  int stride;
  cublasOperation_t operation;
};

struct GemmCall {
  int m, n, k;
  DType type;  // of the factors
  GemmFactor first, second;
};

// c = the product + bias, all of one 16-bit type. Returns false if cuBLASLt has no kernel for it.
bool multiply_with_bias(CudaStream& stream, const GemmCall& call, const void* bias, void* c);

}  // namespace ds::kernels::cuda
