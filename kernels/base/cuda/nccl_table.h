// The functions of NCCL that we call. It is loaded on first use, like the libraries of tables.h.
#pragma once

#include <nccl.h>

#define DS_NCCL_FUNCTIONS(X) \
  X(ncclGetErrorString)      \
  X(ncclGetLastError)        \
  X(ncclGetUniqueId)         \
  X(ncclCommInitRankConfig)  \
  X(ncclCommGetAsyncError)   \
  X(ncclCommFinalize)        \
  X(ncclCommDestroy)         \
  X(ncclCommAbort)           \
  X(ncclAllReduce)           \
  X(ncclReduceScatter)       \
  X(ncclAllGather)           \
  X(ncclBroadcast)

namespace ds::kernels::cuda {

struct NcclTable {
#define DS_TABLE_ENTRY(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  DS_NCCL_FUNCTIONS(DS_TABLE_ENTRY)
#undef DS_TABLE_ENTRY
};

// Defined in nccl_table_loader.cpp, which the simulator replaces. It throws if the library cannot be loaded.
const NcclTable& nccl();

}  // namespace ds::kernels::cuda
