// Every call to cuDNN's legacy convolution API.
#include "kernels/conv2d/cuda_cudnn_plan.cuh"

#include <algorithm>
#include <array>
#include <map>

#include "common/error.h"

namespace ds::kernels::cuda {
namespace {

constexpr float kOne = 1, kZero = 0;
constexpr size_t kMostWorkspaceBytes = size_t{1} << 30;

struct PlanCache : CudaStream::Attachment {
  static constexpr size_t kMostPlans = 512;

  explicit PlanCache(CudaStream& /*stream*/) {}

  std::map<std::array<int32_t, 9>, ConvPlan> plans;
};

// These are deterministic. FFTs are left out too: they would spread one utterance's rounding errors over its
// neighbours.
constexpr std::array kForward = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                                 CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_GEMM,
                                 CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD};
constexpr std::array kBackwardData = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD};
constexpr std::array kBackwardFilter = {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1};

// Takes the allowed algorithm that cuDNN's heuristic ranks first. Timing them instead would make runs differ.
template <class Ranked, class Choice, class Allowed, class Rank, class Measure, class... Descriptors>
void choose(Choice& choice, const Allowed& allowed, cudnnHandle_t handle, Rank rank, Measure measure,
            const Descriptors&... descriptors) {
  if (choice.made) return;
  std::array<Ranked, 16> ranking{};
  int count = 0;
  check(rank(handle, descriptors..., ranking.size(), &count, ranking.data()), "ranking convolution algorithms");
  for (const Ranked& entry : std::span(ranking).first(count)) {
    if (entry.status != CUDNN_STATUS_SUCCESS || std::count(allowed.begin(), allowed.end(), entry.algo) == 0) continue;
    size_t bytes = 0;
    if (measure(handle, descriptors..., entry.algo, &bytes) != CUDNN_STATUS_SUCCESS) continue;
    if (bytes > kMostWorkspaceBytes) continue;
    choice = {true, entry.algo, bytes};
    return;
  }
  fail("cuDNN {} has no deterministic algorithm for this convolution", cudnn().cudnnGetVersion());
}

}  // namespace

ConvPlan& ConvPlan::find(CudaStream& stream, const ConvShape& shape, const Stretch& part) {
  auto& plans = stream.attached<PlanCache>().plans;
  const std::array key = {shape.in_channels, shape.out_channels, shape.in_bins,
                          shape.freq.kernel, shape.freq.stride,  shape.freq.padding,
                          shape.time.kernel, shape.time.stride,  part.out_frames};
  if (plans.size() == PlanCache::kMostPlans && !plans.contains(key)) plans.clear();
  return plans.try_emplace(key, shape, part).first->second;
}

ConvPlan::ConvPlan(const ConvShape& shape, const Stretch& part) {
  DS_CUDNN(cudnnSetTensor4dDescriptor, x_, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, shape.in_channels, shape.in_bins,
           part.in_frames);
  DS_CUDNN(cudnnSetTensor4dDescriptor, y_, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, shape.out_channels, shape.out_bins(),
           part.out_frames);
  DS_CUDNN(cudnnSetFilter4dDescriptor, filter_, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, shape.out_channels,
           shape.in_channels, shape.freq.kernel, shape.time.kernel);
  DS_CUDNN(cudnnSetConvolution2dDescriptor, conv_, shape.freq.padding, 0, shape.freq.stride, shape.time.stride, 1, 1,
           CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  DS_CUDNN(cudnnSetConvolutionMathType, conv_, CUDNN_FMA_MATH);  // the default would allow TF32
}

void ConvPlan::forward(CudaStream& stream, const float* x, const float* weight, float* y) {
  choose<cudnnConvolutionFwdAlgoPerf_t>(forward_, kForward, cudnn_handle(stream),
                                        cudnn().cudnnGetConvolutionForwardAlgorithm_v7,
                                        cudnn().cudnnGetConvolutionForwardWorkspaceSize, x_, filter_, conv_, y_);
  const Buffer workspace = stream.allocate(forward_.workspace_bytes);
  DS_CUDNN(cudnnConvolutionForward, cudnn_handle(stream), &kOne, x_, x, filter_, weight, conv_, forward_.algorithm,
           workspace.data(), workspace.bytes(), &kZero, y_, y);
}

void ConvPlan::backward_data(CudaStream& stream, const float* weight, const float* dy, float* dx) {
  choose<cudnnConvolutionBwdDataAlgoPerf_t>(
      backward_data_, kBackwardData, cudnn_handle(stream), cudnn().cudnnGetConvolutionBackwardDataAlgorithm_v7,
      cudnn().cudnnGetConvolutionBackwardDataWorkspaceSize, filter_, y_, conv_, x_);
  const Buffer workspace = stream.allocate(backward_data_.workspace_bytes);
  DS_CUDNN(cudnnConvolutionBackwardData, cudnn_handle(stream), &kOne, filter_, weight, y_, dy, conv_,
           backward_data_.algorithm, workspace.data(), workspace.bytes(), &kZero, x_, dx);
}

void ConvPlan::backward_filter(CudaStream& stream, const float* x, const float* dy, float* dweight) {
  choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
      backward_filter_, kBackwardFilter, cudnn_handle(stream), cudnn().cudnnGetConvolutionBackwardFilterAlgorithm_v7,
      cudnn().cudnnGetConvolutionBackwardFilterWorkspaceSize, x_, y_, conv_, filter_);
  const Buffer workspace = stream.allocate(backward_filter_.workspace_bytes);
  DS_CUDNN(cudnnConvolutionBackwardFilter, cudnn_handle(stream), &kOne, x_, x, y_, dy, conv_,
           backward_filter_.algorithm, workspace.data(), workspace.bytes(), &kOne, filter_, dweight);
}

}  // namespace ds::kernels::cuda
