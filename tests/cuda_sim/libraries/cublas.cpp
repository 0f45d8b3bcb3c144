#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "tests/cuda_sim/libraries/library_call.h"
#include "tests/cuda_sim/libraries/matrix.h"

struct cublasContext : ds::sim::Handle {
  ds::sim::Range workspace;
};

namespace ds::sim {
namespace {

// Takes the rows and columns of op(X). Read as row-major, a column-major matrix is its own transpose.
Operand transpose_of(const void* values, cublasOperation_t op, int rows, int cols, int leading) {
  const auto* data = static_cast<const float*>(values);
  if (op == CUBLAS_OP_N) return {data, cols, rows, leading, false};
  return {data, rows, cols, leading, true};
}

Range range_of(const Operand& x, size_t element = sizeof(float)) {
  return {x.data, x.rows == 0 || x.cols == 0 ? 0 : ((x.rows - 1) * x.stride + x.cols) * element};
}

float from_16_bits(uint16_t bits, cudaDataType type) {
  if (type == CUDA_R_16BF) return std::bit_cast<float>(uint32_t{bits} << 16);
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float infinite =
      fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  const float magnitude =
      exponent == 31 ? infinite
                     : std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1024 : 0)), std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

// An operand of 16-bit values as one of floats, which `storage` holds.
Operand widened(Operand x, cudaDataType type, std::vector<float>& storage) {
  if (type == CUDA_R_32F) return x;
  const auto* bits = reinterpret_cast<const uint16_t*>(x.data);
  for (int64_t i = 0; i < x.rows * x.cols; ++i)
    storage.push_back(from_16_bits(bits[i / x.cols * x.stride + i % x.cols], type));
  return {storage.data(), x.rows, x.cols, x.cols, x.transposed};
}

// C^T = B^T A^T, all in row-major terms.
struct Gemm {
  Operand at, bt;
  float* c;
  int ldc;
  const void *alpha, *beta;
  cudaDataType type = CUDA_R_32F;
  Precision precision = Precision::f32;
};

cublasStatus_t enqueue_gemm(LibraryCall& call, const cublasContext& handle, int m, int n, int k, const Gemm& g) {
  const Operand ct{g.c, n, m, g.ldc};
  call.require(std::min({m, n, k}) >= 0, "sizes must not be negative");
  for (const Operand& x : {g.at, g.bt, ct}) {
    call.require(x.stride >= std::max<int64_t>(1, x.cols),
                 "a leading dimension must be at least 1 and the stored row count");
  }
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  // cuBLAS would take less alignment, and be slower.
  const bool narrow = g.type != CUDA_R_32F;
  call.require(!narrow || (k % 8 == 0 && g.at.stride % 8 == 0 && g.bt.stride % 8 == 0),
               "for tensor cores the depth and the leading dimensions must be multiples of 8");
  call.reads("A", range_of(g.at, narrow ? 2 : 4), narrow ? 16 : 4);
  call.reads("B", range_of(g.bt, narrow ? 2 : 4), narrow ? 16 : 4);
  call.writes("C", range_of(ct));
  call.scratches("the workspace", handle.workspace);
  call.enqueue([=, scale = call.host_scalar("alpha", g.alpha), keep = call.host_scalar("beta", g.beta)] {
    for (int64_t j = 0; j < n; ++j) {
      float* column = g.c + j * g.ldc;
      std::transform(column, column + m, column, [&](float old) { return keep == 0 ? 0 : keep * old; });
    }
    std::vector<float> a, b;
    add_product(g.c, g.ldc, widened(g.bt, g.type, b), widened(g.at, g.type, a), g.precision, scale);
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "CUBLAS_STATUS_SUCCESS" : "a status that the simulator never returns";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  const LibraryCall call("cublasDestroy", handle);
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  const LibraryCall call("cublasSetStream", handle);
  local_queue_of(stream, call.name());
  call.require(handle->workspace.data == nullptr,
               "it discards the workspace, so it must come before cublasSetWorkspace");
  call.require(handle->stream == nullptr || handle->stream == stream, "a handle must serve one stream");
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  LibraryCall call("cublasSetWorkspace", handle);
  call.writes("the workspace", {workspace, bytes}, 256);
  handle->workspace = {workspace, bytes};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                              int k, const float* alpha, const float* a, int lda, const float* b, int ldb,
                              const float* beta, float* c, int ldc) {
  LibraryCall call("cublasSgemm", handle);
  return enqueue_gemm(call, *handle, m, n, k,
                      {transpose_of(a, op_a, m, k, lda), transpose_of(b, op_b, k, n, ldb), c, ldc, alpha, beta});
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  LibraryCall call("cublasGemmEx", handle);
  call.require(a_type == b_type, "A and B must have one type");
  const bool tf32 = a_type == CUDA_R_32F && compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const bool narrow = (a_type == CUDA_R_16F || a_type == CUDA_R_16BF) && compute == CUBLAS_COMPUTE_32F;
  if (!(tf32 || narrow) || c_type != CUDA_R_32F || algorithm != CUBLAS_GEMM_DEFAULT)
    not_imitated("this form of cublasGemmEx");
  return enqueue_gemm(call, *handle, m, n, k,
                      {transpose_of(a, op_a, m, k, lda), transpose_of(b, op_b, k, n, ldb), static_cast<float*>(c), ldc,
                       alpha, beta, a_type, tf32 ? Precision::tf32 : Precision::f32});
}

}  // namespace ds::sim
