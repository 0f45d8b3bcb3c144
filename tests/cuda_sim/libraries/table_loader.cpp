// Takes the place of kernels/base/cuda/table_loader.cpp. Descriptors stay real, so NVIDIA's code validates them.
#include <algorithm>

#include "kernels/base/cuda/tables.h"
#include "tests/cuda_sim/simulator.h"

// Stand-ins for the calls that need a GPU, under NVIDIA's names and signatures. They queue their work on the handle's
// stream, and use the freedom that the real libraries' contracts leave.
namespace ds::sim {

#define DS_STAND_IN(name) decltype(::name) name;  // NOLINT(bugprone-macro-parentheses)
DS_CUDNN_DEVICE_FUNCTIONS(DS_STAND_IN)
DS_CUBLAS_FUNCTIONS(DS_STAND_IN)
#undef DS_STAND_IN
kernels::cuda::GemmEx cublasGemmEx;
kernels::cuda::GemmStridedBatchedEx cublasGemmStridedBatchedEx;

}  // namespace ds::sim

namespace ds::kernels::cuda {

#define DS_REAL(name) &::name,
#define DS_IMITATED(name) &sim::name,

const CudnnTable& cudnn() {
  static constexpr CudnnTable kTable = [] {
    CudnnTable table{DS_CUDNN_HOST_FUNCTIONS(DS_REAL) DS_CUDNN_DEVICE_FUNCTIONS(DS_IMITATED)};
    table.cudnnGetVersion = [] { return std::min(::cudnnGetVersion(), sim::settings().latest_cudnn); };
    return table;
  }();
  return kTable;
}

const CublasTable& cublas() {
  static constexpr CublasTable kTable{DS_CUBLAS_FUNCTIONS(DS_IMITATED) DS_IMITATED(cublasGemmEx)
                                          DS_IMITATED(cublasGemmStridedBatchedEx)};
  return kTable;
}

}  // namespace ds::kernels::cuda
