#include "kernels/base/cuda/status.h"
#include "kernels/base/gpu_link.h"

namespace ds::kernels {

std::string gpu_identity(Device device) {
  cudaDeviceProp properties{};
  DS_CUDA(cudaGetDeviceProperties, &properties, device.index());
  return {properties.uuid.bytes, sizeof properties.uuid.bytes};
}

}  // namespace ds::kernels
