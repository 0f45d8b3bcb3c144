#pragma once

#include "kernels/base/cuda/libraries.h"
#include "kernels/conv2d/cuda_methods.h"

namespace ds::kernels::cuda {

// cuDNN's descriptors and algorithm for one layer on one size of stretch. Its tensors are [channels, bins, frames],
// the layout in which the weight is already a filter.
class ConvPlan {
 public:
  // From the stream's cache. The reference lasts until the next call.
  static const ConvPlan& find(CudaStream& stream, const ConvShape& shape, const Stretch& part);

  ConvPlan(CudaStream& stream, const ConvShape& shape, const Stretch& part);

  void convolve(CudaStream& stream, const float* x, const float* weight, float* y) const;

 private:
  void choose_algorithm(CudaStream& stream);

  TensorDescriptor x_, y_;
  FilterDescriptor filter_;
  ConvolutionDescriptor conv_;
  cudnnConvolutionFwdAlgo_t algorithm_{};
  size_t workspace_bytes_ = 0;
};

}  // namespace ds::kernels::cuda
