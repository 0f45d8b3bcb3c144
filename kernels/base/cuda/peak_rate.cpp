// A device's properties do not give its peak: chips of one compute capability differ twofold in their tensor cores.
#include <algorithm>
#include <array>

#include "kernels/base/cuda/stream.h"

namespace ds::kernels {
namespace {

// TFLOP/s by NVIDIA's data sheets, for dense products with sums in fp32.
struct KnownGpu {
  std::string_view name;
  double fp32, tf32, sixteen_bits;
};

constexpr auto kKnownGpus = std::to_array<KnownGpu>({
    {"Tesla T4", 8.1, 0, 65},
    {"NVIDIA A10", 31.2, 62.5, 125},
    {"NVIDIA A40", 37.4, 74.8, 149.7},
    {"NVIDIA A100-PCIE-40GB", 19.5, 156, 312},
    {"NVIDIA A100 80GB PCIe", 19.5, 156, 312},
    {"NVIDIA A100-SXM4-40GB", 19.5, 156, 312},
    {"NVIDIA A100-SXM4-80GB", 19.5, 156, 312},
    {"NVIDIA RTX A6000", 38.7, 77.4, 154.8},
    {"NVIDIA L4", 30.3, 60, 121},
    {"NVIDIA L40S", 91.6, 183, 362},
    {"NVIDIA H100 PCIe", 51.2, 378, 756},
    {"NVIDIA H100 80GB HBM3", 66.9, 494.7, 989.4},
    {"NVIDIA H200", 66.9, 494.7, 989.4},
    {"NVIDIA GeForce RTX 3090", 35.6, 35.6, 71},
    {"NVIDIA GeForce RTX 4090", 82.6, 82.6, 165.2},
    {"NVIDIA GeForce RTX 5090", 104.8, 104.8, 209.5},
});

}  // namespace

// The whole name must match: a laptop's chip, or a slice of a GPU, has a longer name and a lower peak.
double CudaStream::peak_rate(Precision precision) const {
  const auto* gpu = std::ranges::find(kKnownGpus, hardware_, &KnownGpu::name);
  if (gpu == kKnownGpus.end()) return 0;
  if (is_narrow(weight_type(precision))) return 1e12 * gpu->sixteen_bits;
  return 1e12 * (precision == Precision::tf32 ? gpu->tf32 : gpu->fp32);
}

}  // namespace ds::kernels
