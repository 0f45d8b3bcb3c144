// What stands in for inline PTX. Each counts as a fault in a kernel that was not compiled for Ampere.
#pragma once

#include <cstdint>

#include "tests/cuda_sim/shim/device_calls.h"

namespace ds::sim {

// One lane's part in a run of `count` mma.sync instructions that share their A.
struct MatrixProducts {
  bool is_bf16;
  int count;
  float (*sums)[4];
  const uint32_t* a;  // 4 registers
  const uint32_t* b;  // 2 for each product
};
void multiply_matrices(MatrixProducts own, Site site);

// One lane's part in a run of `count` ldmatrix.x4 instructions. The lane has read the rows that it names.
struct MatrixLoads {
  bool transposed;
  int count;
  const uint4* rows;
  uint32_t (*registers)[4];
};
void deal_out_matrices(MatrixLoads own, Site site);

// Faults unless these are 16 aligned bytes of shared memory.
void require_shared_row(const char* instruction, const void* row, Site site);

// `from` is null for zeros.
struct AsyncCopy {
  uint4* to = nullptr;
  const uint4* from = nullptr;
};
// These keep the running thread's list of copies, and move no data.
void start_copy(AsyncCopy copy, Site site);
void commit_copies();
// Its `to` is null if none is left.
AsyncCopy take_committed_copy();

}  // namespace ds::sim
