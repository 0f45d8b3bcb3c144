#include "kernels/base/cuda/status.h"

#include "common/error.h"

namespace ds::kernels::cuda {

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next library call would report this error as its own
  const bool wrong_build = status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion;
  fail("{} failed: {}{}", call, cudaGetErrorString(status),
       wrong_build ? ". Update the driver, or build dsengine with -DCMAKE_CUDA_ARCHITECTURES=native." : "");
}

}  // namespace ds::kernels::cuda
