#include <algorithm>

#include "tests/cuda_sim/libraries/library_call.h"
#include "tests/cuda_sim/libraries/matrix.h"
#include "tests/cuda_sim/libraries/stand_ins.h"

struct cublasContext : ds::sim::Handle {
  ds::sim::Range workspace;
};

namespace ds::sim {
namespace {

// A column-major argument of a batched product. Read as row-major, it is its own transpose.
struct Batched {
  const float* data;
  int rows, cols, leading;  // as stored
  int64_t step;
  bool transposed;

  Operand transpose_of(int index) const { return {data + index * step, cols, rows, leading, transposed}; }
  int64_t extent() const { return rows == 0 || cols == 0 ? 0 : int64_t{leading} * (cols - 1) + rows; }
  Range range(int count) const { return {data, extent() == 0 ? 0 : (extent() + step * (count - 1)) * sizeof(float)}; }
};

// `rows` and `cols` are those of op(X).
Batched argument(const float* data, cublasOperation_t op, int rows, int cols, int leading, int64_t step) {
  if (op == CUBLAS_OP_N) return {data, rows, cols, leading, step, false};
  return {data, cols, rows, leading, step, true};
}

// Whether the results of a batch keep clear of each other, one after another or interleaved by rows.
bool results_are_apart(const Batched& c, int count) {
  return count == 1 || c.step >= c.extent() || (c.step >= c.rows && c.step * (count - 1) + c.rows <= c.leading);
}

cublasStatus_t gemm(const char* name, cublasHandle_t handle, const float* alpha, const Batched& a, const Batched& b,
                    const float* beta, const Batched& c, int count) {
  LibraryCall call(name, handle);
  for (const Batched& x : {a, b, c}) {
    call.require(x.rows >= 0 && x.cols >= 0 && x.step >= 0 && count >= 0, "sizes and strides must not be negative");
    call.require(x.leading >= std::max(1, x.rows), "a leading dimension must be at least 1 and the stored row count");
  }
  if (c.extent() == 0 || count == 0) return CUBLAS_STATUS_SUCCESS;
  call.require(results_are_apart(c, count), "the results of a batch must not overlap");
  call.reads("A", a.range(count));
  call.reads("B", b.range(count));
  call.writes("C", c.range(count));
  // Poisoning all of a workspace of many megabytes would take longer than the product.
  call.scratches("the workspace", {handle->workspace.data, std::min<size_t>(handle->workspace.bytes, 1024)});
  call.enqueue([=, scale = call.host_scalar("alpha", alpha), keep = call.host_scalar("beta", beta)] {
    for (int i = 0; i < count; ++i) {
      float* result = const_cast<float*>(c.data) + i * c.step;
      for (int64_t col = 0; col < c.cols; ++col) {
        float* column = result + col * c.leading;
        std::transform(column, column + c.rows, column, [&](float old) { return keep == 0 ? 0 : keep * old; });
      }
      add_product(result, c.leading, b.transpose_of(i), a.transpose_of(i), Precision::f32, scale);
    }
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
  return gemm("cublasSgemm", handle, alpha, argument(a, op_a, m, k, lda, 0), argument(b, op_b, k, n, ldb, 0), beta,
              argument(c, CUBLAS_OP_N, m, n, ldc, 0), 1);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                         int n, int k, const float* alpha, const float* a, int lda, long long step_a,
                                         const float* b, int ldb, long long step_b, const float* beta, float* c,
                                         int ldc, long long step_c, int count) {
  return gemm("cublasSgemmStridedBatched", handle, alpha, argument(a, op_a, m, k, lda, step_a),
              argument(b, op_b, k, n, ldb, step_b), beta, argument(c, CUBLAS_OP_N, m, n, ldc, step_c), count);
}

}  // namespace ds::sim
