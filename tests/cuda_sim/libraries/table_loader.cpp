// Takes the place of kernels/base/cuda/table_loader.cpp. Descriptors stay real, so NVIDIA's code validates them.
#include "tests/cuda_sim/libraries/stand_ins.h"

namespace ds::kernels::cuda {

#define DS_REAL(name) &::name,
#define DS_IMITATED(name) &sim::name,

const CudnnTable& cudnn() {
  static constexpr CudnnTable kTable{DS_CUDNN_HOST_FUNCTIONS(DS_REAL) DS_CUDNN_DEVICE_FUNCTIONS(DS_IMITATED)};
  return kTable;
}

const CublasTable& cublas() {
  static constexpr CublasTable kTable{DS_CUBLAS_FUNCTIONS(DS_IMITATED)};
  return kTable;
}

}  // namespace ds::kernels::cuda
