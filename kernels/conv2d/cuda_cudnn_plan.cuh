#pragma once

#include "kernels/base/cuda/libraries.h"
#include "kernels/conv2d/cuda_methods.cuh"

namespace ds::kernels::cuda {

// cuDNN's descriptors and algorithms for one layer on one size of stretch. Its tensors are [channels, bins, frames],
// the layout in which the weight is already a filter.
class ConvPlan {
 public:
  // From the stream's cache. The reference lasts until the next call.
  static ConvPlan& find(CudaStream& stream, const ConvShape& shape, const Stretch& part);

  ConvPlan(const ConvShape& shape, const Stretch& part);

  void forward(CudaStream& stream, const float* x, const float* weight, float* y);
  void backward_data(CudaStream& stream, const float* weight, const float* dy, float* dx);
  // Adds into dweight.
  void backward_filter(CudaStream& stream, const float* x, const float* dy, float* dweight);

 private:
  // Made when a pass first runs, so that inference asks nothing about gradients.
  template <class Algorithm>
  struct Choice {
    bool made = false;
    Algorithm algorithm{};
    size_t workspace_bytes = 0;
  };

  TensorDescriptor x_, y_;
  FilterDescriptor filter_;
  ConvolutionDescriptor conv_;
  Choice<cudnnConvolutionFwdAlgo_t> forward_;
  Choice<cudnnConvolutionBwdDataAlgo_t> backward_data_;
  Choice<cudnnConvolutionBwdFilterAlgo_t> backward_filter_;
};

}  // namespace ds::kernels::cuda
