// Fills the tables from the real libraries.
#include "kernels/base/cuda/nvidia_library.h"
#include "kernels/base/cuda/tables.h"

namespace ds::kernels::cuda {
namespace {

#define DS_BIND(name) library.bind(table.name, #name);

CudnnTable load_cudnn() {
  cublas();  // cuDNN opens cuBLAS by name, and so finds the copy that is already loaded
  const SharedLibrary library = nvidia_library("cuDNN", "libcudnn.so", CUDNN_MAJOR);
  CudnnTable table;
  DS_CUDNN_HOST_FUNCTIONS(DS_BIND)
  DS_CUDNN_DEVICE_FUNCTIONS(DS_BIND)
  return table;
}

CublasTable load_cublas() {
  const SharedLibrary library = nvidia_library("cuBLAS", "libcublas.so", CUBLAS_VER_MAJOR);
  CublasTable table;
  DS_CUBLAS_FUNCTIONS(DS_BIND)
  DS_BIND(cublasGemmEx)
  DS_BIND(cublasGemmStridedBatchedEx)
  return table;
}

}  // namespace

const CudnnTable& cudnn() {
  static const CudnnTable table = load_cudnn();
  return table;
}

const CublasTable& cublas() {
  static const CublasTable table = load_cublas();
  return table;
}

}  // namespace ds::kernels::cuda
