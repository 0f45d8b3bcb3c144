#include "kernels/base/cuda/libraries.h"

#include <array>
#include <memory>

#include "common/error.h"

namespace ds::kernels::cuda {
namespace {

struct CudnnHandle : CudaStream::Attachment {
  explicit CudnnHandle(CudaStream& stream) { DS_CUDNN(cudnnSetStream, handle, stream.native()); }

  CudnnObject<cudnnHandle_t, &CudnnTable::cudnnCreate, &CudnnTable::cudnnDestroy> handle;
};

struct CublasHandle : CudaStream::Attachment {
  // NVIDIA's advice for Hopper, and more than older chips need.
  static constexpr size_t kWorkspaceBytes = size_t{32} << 20;

  // With a workspace of its own a handle never allocates, and its results do not depend on other streams.
  explicit CublasHandle(CudaStream& stream) : workspace(stream.allocate(kWorkspaceBytes)) {
    cublasHandle_t raw = nullptr;
    DS_CUBLAS(cublasCreate_v2, &raw);
    handle.reset(raw);
    DS_CUBLAS(cublasSetStream_v2, raw, stream.native());
    DS_CUBLAS(cublasSetWorkspace_v2, raw, workspace.data(), workspace.bytes());
    // Or a product with a result of 16 bits might add up its parts in 16 bits.
    DS_CUBLAS(cublasSetMathMode, raw, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  }

  Buffer workspace;
  std::unique_ptr<cublasContext, decltype(CublasTable::cublasDestroy_v2)> handle{nullptr, cublas().cublasDestroy_v2};
};

}  // namespace

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnn().cudnnGetLastErrorString(detail.data(), detail.size());
  fail("{} failed in cuDNN {}: {} {}", call, cudnn().cudnnGetVersion(), cudnn().cudnnGetErrorString(status),
       detail.data());
}

void check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("{} failed: {}", call, cublas().cublasGetStatusString(status));
}

cudnnHandle_t cudnn_handle(CudaStream& stream) { return stream.attached<CudnnHandle>().handle; }

cublasHandle_t cublas_handle(CudaStream& stream) { return stream.attached<CublasHandle>().handle.get(); }

const Buffer& cublas_workspace(CudaStream& stream) { return stream.attached<CublasHandle>().workspace; }

}  // namespace ds::kernels::cuda
