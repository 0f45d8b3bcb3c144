// Every call to cuDNN's legacy convolution API.
#include "kernels/conv2d/cuda_cudnn_plan.h"

#include <array>
#include <map>

#include "common/error.h"

namespace ds::kernels::cuda {
namespace {

constexpr size_t kMostWorkspaceBytes = size_t{256} << 20;

struct ConvPlanCache : CudaStream::Attachment {
  static constexpr size_t kMostPlans = 512;

  explicit ConvPlanCache(CudaStream& /*stream*/) {}

  std::map<std::array<int32_t, 9>, ConvPlan> plans;
};

// Transforms would spread one utterance's rounding errors, or its NaNs, to its neighbours on the timeline.
bool keeps_utterances_apart(cudnnConvolutionFwdAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
}

}  // namespace

const ConvPlan& ConvPlan::find(CudaStream& stream, const ConvShape& shape, const Stretch& part) {
  auto& plans = stream.attached<ConvPlanCache>().plans;
  const std::array key = {shape.in_channels, shape.out_channels, shape.in_bins,
                          shape.freq.kernel, shape.freq.stride,  shape.freq.padding,
                          shape.time.kernel, shape.time.stride,  part.out_frames};
  if (plans.size() == ConvPlanCache::kMostPlans && !plans.contains(key)) plans.clear();
  return plans.try_emplace(key, stream, shape, part).first->second;
}

ConvPlan::ConvPlan(CudaStream& stream, const ConvShape& shape, const Stretch& part) {
  DS_CUDNN(cudnnSetTensor4dDescriptor, x_, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, shape.in_channels, shape.in_bins,
           part.in_frames);
  DS_CUDNN(cudnnSetTensor4dDescriptor, y_, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, shape.out_channels, shape.out_bins(),
           part.out_frames);
  DS_CUDNN(cudnnSetFilter4dDescriptor, filter_, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, shape.out_channels,
           shape.in_channels, shape.freq.kernel, shape.time.kernel);
  DS_CUDNN(cudnnSetConvolution2dDescriptor, conv_, shape.freq.padding, 0, shape.freq.stride, shape.time.stride, 1, 1,
           CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  DS_CUDNN(cudnnSetConvolutionMathType, conv_, CUDNN_FMA_MATH);  // the default would allow TF32
  choose_algorithm(stream);
}

// Goes by cuDNN's heuristic. Timing the algorithms instead would stall each new shape, and make runs differ.
void ConvPlan::choose_algorithm(CudaStream& stream) {
  std::array<cudnnConvolutionFwdAlgoPerf_t, 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> ranking{};
  int count = 0;
  DS_CUDNN(cudnnGetConvolutionForwardAlgorithm_v7, cudnn_handle(stream), x_, filter_, conv_, y_, ranking.size(), &count,
           ranking.data());
  for (const cudnnConvolutionFwdAlgoPerf_t& entry : std::span(ranking).first(count)) {
    if (entry.status != CUDNN_STATUS_SUCCESS || !keeps_utterances_apart(entry.algo)) continue;
    algorithm_ = entry.algo;
    const cudnnStatus_t status = cudnn().cudnnGetConvolutionForwardWorkspaceSize(
        cudnn_handle(stream), x_, filter_, conv_, y_, algorithm_, &workspace_bytes_);
    if (status == CUDNN_STATUS_SUCCESS && workspace_bytes_ <= kMostWorkspaceBytes) return;
  }
  fail("cuDNN {} has no direct algorithm for this convolution", cudnn().cudnnGetVersion());
}

void ConvPlan::convolve(CudaStream& stream, const float* x, const float* weight, float* y) const {
  const float alpha = 1, beta = 0;
  const Buffer workspace = stream.allocate(workspace_bytes_);
  DS_CUDNN(cudnnConvolutionForward, cudnn_handle(stream), &alpha, x_, x, filter_, weight, conv_, algorithm_,
           workspace.data(), workspace.bytes(), &beta, y_, y);
}

}  // namespace ds::kernels::cuda
