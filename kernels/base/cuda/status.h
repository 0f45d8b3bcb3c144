// Turns the status of a call into an exception that names the call and the cause.
#pragma once

#include <cuda_runtime_api.h>

namespace ds::kernels::cuda {

void check(cudaError_t status, const char* call);

}  // namespace ds::kernels::cuda

#define DS_CUDA(function, ...) ::ds::kernels::cuda::check(function(__VA_ARGS__), #function)
