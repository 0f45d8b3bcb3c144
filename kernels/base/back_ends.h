// What each back end defines for the rest of kernels/base.
#pragma once

#include <memory>

#include "kernels/base/stream.h"

namespace ds::kernels {

class CpuStream;
std::unique_ptr<Stream> open_cpu_stream(Device device, const StreamOptions& options);
CpuStream& as_cpu(Stream& stream);

class CudaStream;
std::unique_ptr<Stream> open_cuda_stream(Device device, const StreamOptions& options);
CudaStream& as_cuda(Stream& stream);
GpuSurvey survey_cuda_devices();

}  // namespace ds::kernels
