// Breaches of the contract of cuDNN's convolutions, beside calls that keep it.
#include <array>

#include "tests/cuda_sim/planted/cudnn_support.h"

namespace ds::sim::planted::cudnn_convolution_test {
namespace {

// A 1 x 2 filter over 1 x 4 pixels. A test spoils one member and calls forward().
class CudnnConvolution : public CudnnTest {
 protected:
  CudnnConvolution() {
    cudnnSetTensor4dDescriptor(x_shape_, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 4);
    cudnnSetTensor4dDescriptor(y_shape_, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 3);
    cudnnSetFilter4dDescriptor(w_shape_, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 1, 2);
    cudnnSetConvolution2dDescriptor(conv_, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    cudnnSetConvolutionMathType(conv_, CUDNN_FMA_MATH);
  }

  Floats forward() {
    const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
    size_t bytes = 0;
    DS_EXPECT_SUCCESS(cudnn().cudnnGetConvolutionForwardWorkspaceSize(handle_, x_shape_, w_shape_, conv_, y_shape_,
                                                                      algorithm, &bytes));
    DS_EXPECT_SUCCESS(cudnn().cudnnConvolutionForward(handle_, &one_, x_shape_, x_, w_shape_, w_, conv_, algorithm,
                                                      workspace_, bytes - workspace_shortfall_, &beta_, y_shape_,
                                                      result_));
    return y_.read(stream_);
  }

  DS_DESCRIPTOR(Tensor) x_shape_, y_shape_;
  DS_DESCRIPTOR(Filter) w_shape_;
  DS_DESCRIPTOR(Convolution) conv_;
  DeviceArray x_{stream_, ramp(4)}, w_{stream_, {1, 10}}, y_{3}, workspace_{1024};
  float* result_ = y_;
  float one_ = 1, beta_ = 0;
  size_t workspace_shortfall_ = 0;
};

TEST_F(CudnnConvolution, ReadsTheOutputUnlessBetaIsZero) {
  y_.write(stream_, Floats(3, NAN));
  EXPECT_EQ(forward(), (Floats{21, 32, 43}));
  beta_ = 2;
  EXPECT_EQ(forward(), (Floats{63, 96, 129}));
}

TEST_F(CudnnConvolution, TheOtherModeFlipsTheFilter) {
  cudnnSetConvolution2dDescriptor(conv_, 0, 0, 1, 1, 1, 1, CUDNN_CONVOLUTION, CUDNN_DATA_FLOAT);
  EXPECT_EQ(forward(), (Floats{12, 23, 34}));
}

TEST_F(CudnnConvolution, DefaultMathRoundsToTf32) {
  w_.write(stream_, {1.0001F, 0});
  EXPECT_EQ(forward()[0], 1.0001F);
  cudnnSetConvolutionMathType(conv_, CUDNN_DEFAULT_MATH);
  EXPECT_EQ(forward()[0], 1);
}

TEST_F(CudnnConvolution, TheHeuristicsOfferAFailureFirst) {
  std::array<cudnnConvolutionFwdAlgoPerf_t, 8> offers{};
  int count = 0;
  cudnn().cudnnGetConvolutionForwardAlgorithm_v7(handle_, x_shape_, w_shape_, conv_, y_shape_, offers.size(), &count,
                                                 offers.data());
  ASSERT_GE(count, 2);
  for (int i = 0; i < count; ++i) {
    size_t bytes = 0;
    EXPECT_EQ(offers[i].status, i == 0 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS);
    EXPECT_EQ(cudnn().cudnnGetConvolutionForwardWorkspaceSize(handle_, x_shape_, w_shape_, conv_, y_shape_,
                                                              offers[i].algo, &bytes),
              offers[i].status);
  }
}

TEST_F(CudnnConvolution, TheWorkspaceHasTheSizeAskedFor) {
  workspace_shortfall_ = 1;
  EXPECT_DEATH(forward(), "the workspace must have the size");
}

TEST_F(CudnnConvolution, TheOutputHasTheRightSize) {
  cudnnSetTensor4dDescriptor(y_shape_, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 2);
  EXPECT_DEATH(forward(), "y must have the size");
}

TEST_F(CudnnConvolution, InputAndFilterHaveOneType) {
  cudnnSetFilter4dDescriptor(w_shape_, CUDNN_DATA_HALF, CUDNN_TENSOR_NCHW, 1, 1, 1, 2);
  EXPECT_DEATH(forward(), "must have one type");
}

TEST_F(CudnnConvolution, StridesDoNotOverlap) {
  DS_EXPECT_SUCCESS(cudnnSetTensor4dDescriptorEx(x_shape_, CUDNN_DATA_FLOAT, 1, 1, 2, 3, 4, 4, 1, 1));
  EXPECT_DEATH(forward(), "strides must be positive and must not overlap");
}

TEST_F(CudnnConvolution, ItDoesNotWorkInPlace) {
  result_ = x_;
  EXPECT_DEATH(forward(), "y must not overlap x");
}

TEST_F(CudnnConvolution, AHandleNeedsAStream) {
  cudnn().cudnnDestroy(handle_);
  cudnn().cudnnCreate(&handle_);
  EXPECT_DEATH(forward(), "uses the default stream");
}

}  // namespace
}  // namespace ds::sim::planted::cudnn_convolution_test
