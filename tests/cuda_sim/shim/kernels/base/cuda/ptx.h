// Found ahead of the real kernels/base/cuda/ptx.h when CUDA sources are compiled for the simulator. Memory is read and
// written here, in the kernel's own code, so that the access checker and AddressSanitizer see it.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/base/dtype.h"
#include "tests/cuda_sim/shim/instructions.h"

namespace ds::kernels::cuda {

constexpr bool kCompiledForAmpere = true;

template <DType kType, int N>
void multiply_add(float (*sums)[4], const uint32_t (&a)[4], const uint32_t (&pairs)[N][4],
                  sim::Site site = sim::Site::here()) {
  sim::multiply_matrices({kType == DType::bf16, 2 * N, sums, a, &pairs[0][0]}, site);
}

template <bool kTransposed, int N>
void load_matrices(uint32_t (&to)[N][4], const uint16_t* row, int step, sim::Site site = sim::Site::here()) {
  uint4 rows[N];
  for (int i = 0; i < N; ++i, row += step) {
    sim::require_shared_row("ldmatrix", row, site);
    rows[i] = *reinterpret_cast<const uint4*>(row);
  }
  sim::deal_out_matrices({kTransposed, N, rows, to}, site);
}

// The target holds NaNs until the wait.
inline void copy_async(void* to, const void* from, bool present, sim::Site site = sim::Site::here()) {
  sim::start_copy({static_cast<uint4*>(to), present ? static_cast<const uint4*>(from) : nullptr}, site);
  *static_cast<uint4*>(to) = uint4{~0U, ~0U, ~0U, ~0U};
}

inline void commit_copies() { sim::commit_copies(); }

inline void wait_for_copies() {
  for (sim::AsyncCopy copy = sim::take_committed_copy(); copy.to != nullptr; copy = sim::take_committed_copy()) {
    *copy.to = copy.from != nullptr ? *copy.from : uint4{};
  }
}

inline float two_to_the(float x) { return x < -126 ? 0 : std::exp2(x); }

}  // namespace ds::kernels::cuda
