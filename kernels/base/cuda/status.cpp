#include "kernels/base/cuda/status.h"

#include "common/error.h"

namespace ds::kernels::cuda {
namespace {

const char* advice_on(cudaError_t status) {
  switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return ". Update the driver, or build dsengine with -DCMAKE_CUDA_ARCHITECTURES=native.";
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorLaunchFailure:
    case cudaErrorMisalignedAddress: return ". If the fast kernels are on, --gpu-kernels plain may avoid this.";
    default: return "";
  }
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next library call would report this error as its own
  fail("{} failed: {}{}", call, cudaGetErrorString(status), advice_on(status));
}

}  // namespace ds::kernels::cuda
