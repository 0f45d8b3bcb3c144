#include "kernels/base/stream.h"

#include "common/error.h"
#include "kernels/base/back_ends.h"

namespace ds::kernels {

GpuSurvey survey_gpus() {
#if DS_WITH_CUDA
  return survey_cuda_devices();
#else
  return {.count = 0, .why_none = "this dsengine was built without CUDA"};
#endif
}

std::unique_ptr<Stream> open_stream(Device device, const StreamOptions& options) {
  if (!device.is_cuda()) return open_cpu_stream(device, options);
  const GpuSurvey gpus = survey_gpus();
#if DS_WITH_CUDA
  if (device.index() < gpus.count) return open_cuda_stream(device, options);
#endif
  if (gpus.count == 0) fail("cannot use {}: {}", device.name(), gpus.why_none);
  fail("cannot use {}: the last GPU here is cuda:{}", device.name(), gpus.count - 1);
}

}  // namespace ds::kernels
