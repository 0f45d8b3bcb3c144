// What code compiled from a .cu file calls in the simulator.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace ds::sim {

struct Position {
  uint3 thread, block;
  dim3 block_size, grid_size;
};
// Of the CUDA thread that is running. Only one runs at a time in the whole process.
extern Position position;

// A place in a kernel's source; as a default argument, the caller's.
struct Site {
  const char* file;
  int line;

  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return {file, line}; }
};

// Waits for the whole block, and returns how many of its threads voted.
int block_barrier(bool vote, Site site);

enum class WarpCall {
  barrier,  // orders memory between the lanes
  shuffle,  // returns the source lane's value
  ballot,   // returns a bit for each lane whose value is not 0
  matrix,   // an instruction of instructions.h
};
// Waits for the lanes in `mask`.
uint64_t warp_call(WarpCall call, unsigned mask, uint64_t value, int source_lane, Site site);
int lane_index();

void* dynamic_shared_memory();

// While one exists, the access checker takes reads and writes as atomic.
struct AtomicAccess {
  AtomicAccess();
  ~AtomicAccess();
};

struct KernelCall {
  const void* kernel;
  std::span<const std::byte> closure;  // copied at once
  void (*invoke)(const void* closure);
  std::span<const void* const> pointers;  // one for each argument: null unless it is a pointer
};
cudaError_t launch(const KernelCall& call, dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream);

template <class T>
const void* pointer_in(const T& argument) {
  if constexpr (std::is_pointer_v<T>) {
    return argument;
  } else {
    return nullptr;
  }
}

// cudaLaunchKernel cannot be imitated, because it does not say how large the arguments are.
template <class... Params>
cudaError_t launch(void (*kernel)(Params...), dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream,
                   const std::type_identity_t<Params>&... arguments) {
  static_assert((std::is_trivially_copyable_v<Params> && ...), "a GPU receives only the bytes of an argument");
  const auto closure = [kernel, arguments...] { kernel(arguments...); };
  const void* const pointers[] = {pointer_in(arguments)..., nullptr};
  const KernelCall call{reinterpret_cast<const void*>(kernel), std::as_bytes(std::span(&closure, 1)),
                        [](const void* copy) { (*static_cast<decltype(&closure)>(copy))(); }, pointers};
  return launch(call, grid, block, shared_bytes, stream);
}

}  // namespace ds::sim
