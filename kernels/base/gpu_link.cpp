// What a build lacks of gpu_link.h. The CUDA back end defines the rest.
#include "kernels/base/gpu_link.h"

#include "common/error.h"

namespace ds::kernels {

#if !DS_WITH_CUDA
std::string gpu_identity(Device device) { fail("{} cannot be used: this build has no CUDA", device.name()); }
#endif

#if !DS_WITH_NCCL
std::unique_ptr<GpuLink> open_gpu_link(Stream& /*stream*/, const GpuLink::Await& /*await*/) {
  fail(
      "several GPUs need NCCL, but this program was built without it. Install NCCL 2 with its header, or set "
      "NCCL_ROOT, and build it again.");
}
#endif

}  // namespace ds::kernels
