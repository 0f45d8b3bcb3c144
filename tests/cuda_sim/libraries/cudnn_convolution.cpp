// cuDNN's legacy convolution calls.
#include <algorithm>
#include <limits>
#include <span>

#include "tests/cuda_sim/libraries/convolution.h"
#include "tests/cuda_sim/libraries/cudnn_common.h"

namespace ds::sim {
namespace {

using Pass = ConvolutionPass;

struct Algorithm {
  int id;
  bool supported, deterministic;
};

// In the order that the heuristics offer them: a caller who takes the first, or the first that works, is punished.
std::span<const Algorithm> algorithms(Pass pass) {
  static constexpr Algorithm kForward[] = {{CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, false, true},
                                           {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, true, true},
                                           {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, true, true}};
  static constexpr Algorithm kData[] = {{CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD, false, true},
                                        {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, true, false},
                                        {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, true, true}};
  static constexpr Algorithm kFilter[] = {{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD, false, true},
                                          {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, true, false},
                                          {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, true, false},
                                          {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, true, true}};
  if (pass == Pass::forward) return kForward;
  if (pass == Pass::backward_data) return kData;
  return kFilter;
}

const Algorithm* find_supported(Pass pass, int id) {
  for (const Algorithm& algorithm : algorithms(pass)) {
    if (algorithm.id == id && algorithm.supported) return &algorithm;
  }
  return nullptr;
}

struct Descriptors {
  cudnnTensorDescriptor_t x;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t conv;
  cudnnTensorDescriptor_t y;
};

Axes read_image(const LibraryCall& call, cudnnTensorDescriptor_t descriptor) {
  const TensorShape shape = read_tensor(call, descriptor);
  call.require(shape.rank == 4, "tensors must have four dimensions");
  Axes axes{};
  std::copy_n(shape.size.begin(), 4, axes.size.begin());
  std::copy_n(shape.stride.begin(), 4, axes.stride.begin());
  return axes;
}

Axes read_filter(const LibraryCall& call, cudnnFilterDescriptor_t descriptor) {
  cudnnDataType_t type{};
  cudnnTensorFormat_t format{};
  int k = 0, c = 0, r = 0, s = 0;
  require_readable(call, cudnnGetFilter4dDescriptor(descriptor, &type, &format, &k, &c, &r, &s));
  require_f32(call, type);
  if (format == CUDNN_TENSOR_NHWC) return {{k, c, r, s}, {r * s * c, 1, s * c, c}};
  return {{k, c, r, s}, {c * r * s, r * s, s, 1}};
}

Convolution read_convolution(const LibraryCall& call, const Descriptors& d) {
  Convolution conv{read_image(call, d.x), read_filter(call, d.w), read_image(call, d.y)};
  int dilation_h = 0, dilation_w = 0, groups = 0;
  cudnnConvolutionMode_t mode{};
  cudnnDataType_t type{};
  cudnnMathType_t math{};
  require_readable(call, cudnnGetConvolution2dDescriptor(d.conv, &conv.padding[0], &conv.padding[1], &conv.stride[0],
                                                         &conv.stride[1], &dilation_h, &dilation_w, &mode, &type));
  require_readable(call, cudnnGetConvolutionGroupCount(d.conv, &groups));
  require_readable(call, cudnnGetConvolutionMathType(d.conv, &math));
  require_f32(call, type);
  if (dilation_h != 1 || dilation_w != 1 || groups != 1) not_imitated("a dilated or grouped convolution");
  conv.flips_filter = mode == CUDNN_CONVOLUTION;
  conv.precision = precision_of(math);

  int n = 0, k = 0, p = 0, q = 0;
  call.require(cudnnGetConvolution2dForwardOutputDim(d.conv, d.x, d.w, &n, &k, &p, &q) == CUDNN_STATUS_SUCCESS,
               "the input must have the filter's channels, and be no smaller than the filter");
  call.require(conv.y.size == std::array<int64_t, 4>{n, k, p, q}, "y must have the size that the convolution gives");
  return conv;
}

Range range_of(const void* data, const Axes& axes) {
  int64_t last = 0;
  for (int axis = 0; axis < 4; ++axis) last += (axes.size[axis] - 1) * axes.stride[axis];
  return {data, (last + 1) * sizeof(float)};
}

size_t workspace_bytes(const Convolution& conv, Pass pass, int algorithm) {
  const auto& x = conv.x.size;
  return arbitrary_bytes({x[0], x[1], x[2], x[3], conv.w.size[0], static_cast<int>(pass), algorithm});
}

template <class Result>
cudnnStatus_t list_algorithms(const char* name, cudnnHandle_t handle, Pass pass, const Descriptors& descriptors,
                              int requested, int* returned, Result* results) {
  const LibraryCall call(name, handle);
  const Convolution conv = read_convolution(call, descriptors);
  call.require(requested > 0, "at least one algorithm must be requested");
  *returned = std::min(requested, static_cast<int>(algorithms(pass).size()));
  for (int i = 0; i < *returned; ++i) {
    const Algorithm& algorithm = algorithms(pass)[i];
    results[i] = {.algo = static_cast<decltype(Result::algo)>(algorithm.id),
                  .status = algorithm.supported ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED,
                  .time = -1,
                  .memory = workspace_bytes(conv, pass, algorithm.id) / 2,  // only the size query is binding
                  .determinism = algorithm.deterministic ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC,
                  .mathType = CUDNN_DEFAULT_MATH};
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t size_workspace(const char* name, cudnnHandle_t handle, Pass pass, const Descriptors& descriptors,
                             int algorithm, size_t* bytes) {
  const LibraryCall call(name, handle);
  const Convolution conv = read_convolution(call, descriptors);
  if (find_supported(pass, algorithm) == nullptr) return CUDNN_STATUS_NOT_SUPPORTED;
  *bytes = workspace_bytes(conv, pass, algorithm);
  return CUDNN_STATUS_SUCCESS;
}

struct Buffers {
  const void *x, *w, *y;
  Range workspace;
  const void *alpha, *beta;
};

cudnnStatus_t run_pass(const char* name, cudnnHandle_t handle, Pass pass, const Descriptors& descriptors, int id,
                       const Buffers& buffers) {
  LibraryCall call(name, handle);
  const Convolution conv = read_convolution(call, descriptors);
  const Algorithm* algorithm = find_supported(pass, id);
  if (algorithm == nullptr) return CUDNN_STATUS_NOT_SUPPORTED;
  call.require(buffers.workspace.bytes >= workspace_bytes(conv, pass, id),
               "the workspace must have the size that was asked for this shape and algorithm");
  const auto use = [&](const char* argument, const void* data, const Axes& axes, Pass writer) {
    pass == writer ? call.writes(argument, range_of(data, axes)) : call.reads(argument, range_of(data, axes));
    return static_cast<float*>(const_cast<void*>(data));
  };
  float* x = use("x", buffers.x, conv.x, Pass::backward_data);
  float* w = use("w", buffers.w, conv.w, Pass::backward_filter);
  float* y = use("y", buffers.y, conv.y, Pass::forward);
  call.scratches("the workspace", buffers.workspace);

  float alpha = call.host_scalar("alpha", buffers.alpha);
  static int unrepeatable_calls = 0;
  if (!algorithm->deterministic) {
    alpha *= 1 + static_cast<float>(++unrepeatable_calls % 7) * std::numeric_limits<float>::epsilon();
  }
  call.enqueue([=, beta = call.host_scalar("beta", buffers.beta)] { convolve(conv, pass, x, w, y, alpha, beta); });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                     cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t conv,
                                                     cudnnTensorDescriptor_t y, int requested, int* returned,
                                                     cudnnConvolutionFwdAlgoPerf_t* results) {
  return list_algorithms(__func__, handle, Pass::forward, {x, w, conv, y}, requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t handle, cudnnFilterDescriptor_t w,
                                                          cudnnTensorDescriptor_t dy, cudnnConvolutionDescriptor_t conv,
                                                          cudnnTensorDescriptor_t dx, int requested, int* returned,
                                                          cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return list_algorithms(__func__, handle, Pass::backward_data, {dx, w, conv, dy}, requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                            cudnnTensorDescriptor_t dy,
                                                            cudnnConvolutionDescriptor_t conv,
                                                            cudnnFilterDescriptor_t dw, int requested, int* returned,
                                                            cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return list_algorithms(__func__, handle, Pass::backward_filter, {x, dw, conv, dy}, requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                      cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t conv,
                                                      cudnnTensorDescriptor_t y, cudnnConvolutionFwdAlgo_t algorithm,
                                                      size_t* bytes) {
  return size_workspace(__func__, handle, Pass::forward, {x, w, conv, y}, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t handle, cudnnFilterDescriptor_t w,
                                                           cudnnTensorDescriptor_t dy,
                                                           cudnnConvolutionDescriptor_t conv,
                                                           cudnnTensorDescriptor_t dx,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm, size_t* bytes) {
  return size_workspace(__func__, handle, Pass::backward_data, {dx, w, conv, dy}, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                             cudnnTensorDescriptor_t dy,
                                                             cudnnConvolutionDescriptor_t conv,
                                                             cudnnFilterDescriptor_t dw,
                                                             cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* bytes) {
  return size_workspace(__func__, handle, Pass::backward_filter, {x, dw, conv, dy}, algorithm, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_descriptor,
                                      const void* x, cudnnFilterDescriptor_t w_descriptor, const void* w,
                                      cudnnConvolutionDescriptor_t conv, cudnnConvolutionFwdAlgo_t algorithm,
                                      void* workspace, size_t bytes, const void* beta,
                                      cudnnTensorDescriptor_t y_descriptor, void* y) {
  return run_pass(__func__, handle, Pass::forward, {x_descriptor, w_descriptor, conv, y_descriptor}, algorithm,
                  {x, w, y, {workspace, bytes}, alpha, beta});
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t w_descriptor, const void* w,
                                           cudnnTensorDescriptor_t dy_descriptor, const void* dy,
                                           cudnnConvolutionDescriptor_t conv, cudnnConvolutionBwdDataAlgo_t algorithm,
                                           void* workspace, size_t bytes, const void* beta,
                                           cudnnTensorDescriptor_t dx_descriptor, void* dx) {
  return run_pass(__func__, handle, Pass::backward_data, {dx_descriptor, w_descriptor, conv, dy_descriptor}, algorithm,
                  {dx, w, dy, {workspace, bytes}, alpha, beta});
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha,
                                             cudnnTensorDescriptor_t x_descriptor, const void* x,
                                             cudnnTensorDescriptor_t dy_descriptor, const void* dy,
                                             cudnnConvolutionDescriptor_t conv,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t bytes,
                                             const void* beta, cudnnFilterDescriptor_t dw_descriptor, void* dw) {
  return run_pass(__func__, handle, Pass::backward_filter, {x_descriptor, dw_descriptor, conv, dy_descriptor},
                  algorithm, {x, dw, dy, {workspace, bytes}, alpha, beta});
}

}  // namespace ds::sim
