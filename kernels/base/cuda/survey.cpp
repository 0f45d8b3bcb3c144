#include <cuda_runtime_api.h>

#include "common/error.h"
#include "kernels/base/back_ends.h"
#include "kernels/base/cuda/tables.h"

namespace ds::kernels {
namespace {

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

std::string explain(cudaError_t status) {
  if (status == cudaSuccess || status == cudaErrorNoDevice) return "the NVIDIA driver finds no GPU";
  if (status != cudaErrorInsufficientDriver) return fmt::format("CUDA cannot start: {}", cudaGetErrorString(status));
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) return "no NVIDIA driver is installed";
  return fmt::format("the NVIDIA driver supports CUDA {}, but this build needs {}. Update the driver.",
                     version_text(driver), version_text(CUDART_VERSION));
}

}  // namespace

GpuSurvey survey_cuda_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) return {.count = 0, .why_none = explain(status)};
  try {
    cuda::cublas();
    cuda::cudnn();
  } catch (const Error& missing) {
    return {.count = 0, .why_none = missing.what()};
  }
  return {.count = count};
}

}  // namespace ds::kernels
