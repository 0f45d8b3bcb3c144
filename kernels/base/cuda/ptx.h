// All of our inline PTX. The simulator shadows this file.
//
// A warp's matrices lie in its lanes' registers. With g = lane / 4, t = lane % 4, a register r and its half h:
//   A, 16 x 16      row g + 8 (r % 2)    column 2 t + h + 8 (r / 2)
//   B, 16 x 8       row 2 t + h + 8 r    column g
//   sums, 16 x 8    row g + 8 (r / 2)    column 2 t + r % 2
#pragma once

#include <cstdint>

#include "kernels/base/dtype.h"

namespace ds::kernels::cuda {

// A kernel that uses this file must be empty unless this is true.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool kCompiledForAmpere = false;
#pragma nv_diag_suppress 177  // such kernels leave their helpers unused
#else
constexpr bool kCompiledForAmpere = true;
#endif

// sums[i] += a b[i] for 2 N operands B, which come in pairs. All lanes of the warp must make the same call.
template <DType kType, int N>
__device__ void multiply_add(float (*sums)[4], const uint32_t (&a)[4], const uint32_t (&pairs)[N][4]) {
#pragma unroll
  for (int i = 0; i < 2 * N; ++i) {
    float(&c)[4] = sums[i];
    const uint32_t b0 = pairs[i / 2][i % 2 * 2], b1 = pairs[i / 2][i % 2 * 2 + 1];
    if constexpr (kType == DType::bf16) {
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    } else {
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    }
  }
}

// Loads four matrices of 8 x 8 into each to[i]. Lane 8 r + j names row j of matrix r with `row + i * step`, which is in
// shared memory and aligned to 16 bytes. Register r gets that matrix's row g and column 2 t + h or, if transposed, its
// row 2 t + h and column g. All lanes of the warp must make the same call.
template <bool kTransposed, int N>
__device__ void load_matrices(uint32_t (&to)[N][4], const uint16_t* row, int step) {
  const auto first = static_cast<uint32_t>(__cvta_generic_to_shared(row));
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const uint32_t address = first + 2 * i * step;
    if constexpr (kTransposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(to[i][0]), "=r"(to[i][1]), "=r"(to[i][2]), "=r"(to[i][3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(to[i][0]), "=r"(to[i][1]), "=r"(to[i][2]), "=r"(to[i][3])
                   : "r"(address)
                   : "memory");
    }
  }
}

// Starts a copy of 16 aligned bytes from global to shared memory. Unless `present`, it reads nothing and writes zeros.
// The bytes are there for this thread after a commit and a wait, and for others after a barrier that follows those.
__device__ inline void copy_async(void* to, const void* from, bool present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(to))), "l"(from), "r"(present ? 16 : 0)
               : "memory");
}
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_group 0;" ::: "memory"); }

// In one instruction, where exp2f() takes four to keep subnormal results.
__device__ inline float two_to_the(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

}  // namespace ds::kernels::cuda
