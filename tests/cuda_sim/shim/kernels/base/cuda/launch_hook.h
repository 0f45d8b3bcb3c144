// Found ahead of the real kernels/base/cuda/launch_hook.h when CUDA sources are compiled for the simulator.
#pragma once

#include <utility>

#include "tests/cuda_sim/shim/device_calls.h"

namespace ds::kernels::cuda {

template <class... Params>
cudaError_t enqueue_kernel(void (*kernel)(Params...), dim3 blocks, dim3 threads, void** arguments, size_t shared_bytes,
                           cudaStream_t stream) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return sim::launch(kernel, blocks, threads, shared_bytes, stream,
                       *static_cast<const Params*>(arguments[kIndex])...);
  }
  (std::index_sequence_for<Params...>());
}

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(sim::dynamic_shared_memory());
}

}  // namespace ds::kernels::cuda
