// Checked calls into cuDNN and cuBLAS, and owners for their objects.
#pragma once

#include "kernels/base/cuda/stream.h"
#include "kernels/base/cuda/tables.h"

#define DS_CUDNN(function, ...) \
  ::ds::kernels::cuda::check(::ds::kernels::cuda::cudnn().function(__VA_ARGS__), #function)
#define DS_CUBLAS(function, ...) \
  ::ds::kernels::cuda::check(::ds::kernels::cuda::cublas().function(__VA_ARGS__), #function)

namespace ds::kernels::cuda {

void check(cudnnStatus_t status, const char* call);
void check(cublasStatus_t status, const char* call);

// The stream's own handles, made on first use. Both select its device, so call them for each use.
cudnnHandle_t cudnn_handle(CudaStream& stream);
cublasHandle_t cublas_handle(CudaStream& stream);
const Buffer& cublas_workspace(CudaStream& stream);

template <class Raw, auto kCreate, auto kDestroy>
class CudnnObject {
 public:
  CudnnObject() { check((cudnn().*kCreate)(&raw_), "creating a cuDNN object"); }
  CudnnObject(const CudnnObject&) = delete;
  CudnnObject& operator=(const CudnnObject&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now
  ~CudnnObject() { (cudnn().*kDestroy)(raw_); }

  operator Raw() const { return raw_; }

 private:
  Raw raw_ = nullptr;
};

#define DS_CUDNN_OBJECT(Name) \
  CudnnObject<cudnn##Name##_t, &CudnnTable::cudnnCreate##Name, &CudnnTable::cudnnDestroy##Name>
using TensorDescriptor = DS_CUDNN_OBJECT(TensorDescriptor);
using FilterDescriptor = DS_CUDNN_OBJECT(FilterDescriptor);
using ConvolutionDescriptor = DS_CUDNN_OBJECT(ConvolutionDescriptor);
using DropoutDescriptor = DS_CUDNN_OBJECT(DropoutDescriptor);
using RnnDescriptor = DS_CUDNN_OBJECT(RNNDescriptor);
using RnnDataDescriptor = DS_CUDNN_OBJECT(RNNDataDescriptor);
#undef DS_CUDNN_OBJECT

}  // namespace ds::kernels::cuda
