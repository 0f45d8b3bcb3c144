// The two things that a host compiler cannot take from CUDA as they are. The simulator shadows this file.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace ds::kernels::cuda {

// `arguments` points to one value of each of the kernel's parameter types.
template <class... Params>
cudaError_t enqueue_kernel(void (*kernel)(Params...), dim3 blocks, dim3 threads, void** arguments, size_t shared_bytes,
                           cudaStream_t stream) {
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), blocks, threads, arguments, shared_bytes, stream);
}

// The block's Grid::shared_bytes of shared memory, aligned to 16 bytes.
template <class T>
__device__ T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char memory[];
  return reinterpret_cast<T*>(memory);
}

}  // namespace ds::kernels::cuda
