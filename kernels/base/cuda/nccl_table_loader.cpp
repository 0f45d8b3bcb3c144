#include "kernels/base/cuda/nccl_table.h"
#include "kernels/base/cuda/nvidia_library.h"

namespace ds::kernels::cuda {
namespace {

NcclTable load_nccl() {
  const SharedLibrary library = nvidia_library("several GPUs need NCCL, but NCCL", "libnccl.so", NCCL_MAJOR);
  NcclTable table;
#define DS_BIND(name) library.bind(table.name, #name);
  DS_NCCL_FUNCTIONS(DS_BIND)
#undef DS_BIND
  return table;
}

}  // namespace

const NcclTable& nccl() {
  static const NcclTable table = load_nccl();
  return table;
}

}  // namespace ds::kernels::cuda
