#include "tests/cuda_sim/libraries/gemm.h"

#include "tests/cuda_sim/machine/graphs.h"

namespace ds::sim {
namespace {

cublasStatus_t enqueue_typed_gemm(const char* name, cublasHandle_t handle, Gemm gemm, cublasComputeType_t compute,
                                  cublasGemmAlgo_t algorithm) {
  LibraryCall call(name, handle);
  const cudaDataType type = gemm.a.type;
  const bool tf32 = type == CUDA_R_32F && compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const bool known = type == CUDA_R_32F || type == CUDA_R_16F || type == CUDA_R_16BF;
  if (!(tf32 || (known && compute == CUBLAS_COMPUTE_32F)) || algorithm != CUBLAS_GEMM_DEFAULT)
    not_imitated("this form of a cuBLAS product");
  call.require(gemm.c.type == CUDA_R_32F || handle->sums_in_f32,
               "a result of 16 bits needs CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION");
  if (tf32) gemm.precision = Precision::tf32;
  return enqueue_gemm(call, gemm, handle->workspace);
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_EXECUTION_FAILED) return "the function failed to launch on the GPU";
  return status == CUBLAS_STATUS_SUCCESS ? "CUBLAS_STATUS_SUCCESS" : "a status that the simulator never returns";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  const Lock lock = lock_machine();
  refuse_in_own_capture("cublasCreate");
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  const LibraryCall call("cublasDestroy", handle);
  refuse_beside_any_capture(call.name());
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

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  const LibraryCall call("cublasSetMathMode", handle);
  if (mode != CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) not_imitated("this math mode of cuBLAS");
  handle->sums_in_f32 = true;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                              int k, const float* alpha, const float* a, int lda, const float* b, int ldb,
                              const float* beta, float* c, int ldc) {
  LibraryCall call("cublasSgemm", handle);
  return enqueue_gemm(
      call, {m, n, k, {a, CUDA_R_32F, lda, op_a}, {b, CUDA_R_32F, ldb, op_b}, {c, CUDA_R_32F, ldc}, alpha, beta},
      handle->workspace);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return enqueue_typed_gemm("cublasGemmEx", handle,
                            {m, n, k, {a, a_type, lda, op_a}, {b, b_type, ldb, op_b}, {c, c_type, ldc}, alpha, beta},
                            compute, algorithm);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                                          long long a_stride, const void* b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batches, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
  return enqueue_typed_gemm("cublasGemmStridedBatchedEx", handle,
                            {.m = m,
                             .n = n,
                             .k = k,
                             .a = {a, a_type, lda, op_a, a_stride},
                             .b = {b, b_type, ldb, op_b, b_stride},
                             .c = {c, c_type, ldc, CUBLAS_OP_N, c_stride},
                             .alpha = alpha,
                             .beta = beta,
                             .batches = batches},
                            compute, algorithm);
}

}  // namespace ds::sim
