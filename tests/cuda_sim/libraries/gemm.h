// What the stand-ins for cuBLAS and cuBLASLt share: the handle, and one product with its rules.
#pragma once

#include <cublas_v2.h>

#include "tests/cuda_sim/libraries/library_call.h"
#include "tests/cuda_sim/libraries/matrix.h"

struct cublasContext : ds::sim::Handle {
  ds::sim::Range workspace;
  bool sums_in_f32 = false;  // even where the result has 16 bits
};

namespace ds::sim {

// Column-major, as cuBLAS has it.
struct BlasMatrix {
  const void* data;
  cudaDataType type;
  int64_t leading;
  cublasOperation_t operation = CUBLAS_OP_N;
  int64_t batch_stride = 0;  // in elements
};

// C = alpha op(A) op(B) + beta C + bias, where C is [m, n].
struct Gemm {
  int64_t m, n, k;
  BlasMatrix a, b, c;
  const void *alpha, *beta;
  const void* bias = nullptr;  // [m], of C's type
  Precision precision = Precision::f32;
  int64_t batches = 1;
};

cublasStatus_t enqueue_gemm(LibraryCall& call, const Gemm& gemm, Range workspace);

}  // namespace ds::sim
