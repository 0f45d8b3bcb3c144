#include <cublas_v2.h>

#include <algorithm>

#include "tests/cuda_sim/libraries/library_call.h"
#include "tests/cuda_sim/libraries/matrix.h"

struct cublasContext : ds::sim::Handle {
  ds::sim::Range workspace;
};

namespace ds::sim {
namespace {

// Takes the rows and columns of op(X). Read as row-major, a column-major matrix is its own transpose.
Operand transpose_of(const float* data, cublasOperation_t op, int rows, int cols, int leading) {
  if (op == CUBLAS_OP_N) return {data, cols, rows, leading, false};
  return {data, rows, cols, leading, true};
}

Range range_of(const Operand& x) {
  return {x.data, x.rows == 0 || x.cols == 0 ? 0 : ((x.rows - 1) * x.stride + x.cols) * sizeof(float)};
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
  const Operand at = transpose_of(a, op_a, m, k, lda), bt = transpose_of(b, op_b, k, n, ldb), ct{c, n, m, ldc};
  call.require(std::min({m, n, k}) >= 0, "sizes must not be negative");
  for (const Operand& x : {at, bt, ct}) {
    call.require(x.stride >= std::max<int64_t>(1, x.cols),
                 "a leading dimension must be at least 1 and the stored row count");
  }
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  call.reads("A", range_of(at));
  call.reads("B", range_of(bt));
  call.writes("C", range_of(ct));
  call.scratches("the workspace", handle->workspace);
  call.enqueue([=, scale = call.host_scalar("alpha", alpha), keep = call.host_scalar("beta", beta)] {
    for (int64_t j = 0; j < n; ++j) {
      float* column = c + j * ldc;
      std::transform(column, column + m, column, [&](float old) { return keep == 0 ? 0 : keep * old; });
    }
    add_product(c, ldc, bt, at, Precision::f32, scale);
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace ds::sim
