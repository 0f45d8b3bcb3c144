// cuDNN's legacy forward convolution.
#include <algorithm>
#include <vector>

#include "tests/cuda_sim/libraries/cudnn_common.h"

namespace ds::sim {
namespace {

// Tensors are N, C, H, W, and the filter K, C, R, S.
struct Convolution {
  TensorShape x, w, y;
  std::array<int, 2> padding{}, stride{};
  bool flips_filter = false;
  Precision precision = Precision::f32;

  int64_t taps() const { return int64_t{w.size[1]} * w.size[2] * w.size[3]; }
};

// Lists the input that output (n, p, q) sees, in the order of a filter's taps.
void gather_patch(const Convolution& conv, const float* x, int64_t n, int64_t p, int64_t q, float* patch) {
  const auto& size = conv.x.size;
  const auto& stride = conv.x.stride;
  const int height = conv.w.size[2], width = conv.w.size[3];
  for (int64_t c = 0; c < size[1]; ++c) {
    for (int r = 0; r < height; ++r) {
      for (int s = 0; s < width; ++s) {
        const int64_t i = p * conv.stride[0] - conv.padding[0] + (conv.flips_filter ? height - 1 - r : r);
        const int64_t j = q * conv.stride[1] - conv.padding[1] + (conv.flips_filter ? width - 1 - s : s);
        const bool inside = i >= 0 && i < size[2] && j >= 0 && j < size[3];
        *patch++ = inside ? x[n * stride[0] + c * stride[1] + i * stride[2] + j * stride[3]] : 0;
      }
    }
  }
}

// One matrix product for each row of the output. With beta = 0, y is not read.
void convolve(const Convolution& conv, const float* x, const float* w, float* y, float alpha, float beta) {
  const int64_t filters = conv.y.size[1], width = conv.y.size[3], taps = conv.taps();
  const auto& stride = conv.y.stride;
  std::vector<float> patches(width * taps);
  for (int64_t n = 0; n < conv.y.size[0]; ++n) {
    for (int64_t p = 0; p < conv.y.size[2]; ++p) {
      for (int64_t q = 0; q < width; ++q) gather_patch(conv, x, n, p, q, &patches[q * taps]);
      std::vector<float> row(filters * width);
      add_product(row.data(), width, {w, filters, taps, taps}, Operand{patches.data(), width, taps, taps}.t(),
                  conv.precision, alpha);
      for (int64_t i = 0; i < filters * width; ++i) {
        float& out = y[n * stride[0] + i / width * stride[1] + p * stride[2] + i % width * stride[3]];
        out = row[i] + (beta == 0 ? 0 : beta * out);
      }
    }
  }
}

TensorShape read_filter(const LibraryCall& call, cudnnFilterDescriptor_t descriptor) {
  cudnnDataType_t type{};
  cudnnTensorFormat_t format{};
  int k = 0, c = 0, r = 0, s = 0;
  require_readable(call, cudnnGetFilter4dDescriptor(descriptor, &type, &format, &k, &c, &r, &s));
  require_f32(call, type);
  if (format != CUDNN_TENSOR_NCHW) not_imitated("a filter that is not NCHW");
  return {4, {k, c, r, s}, {c * r * s, r * s, s, 1}};
}

Convolution read_convolution(const LibraryCall& call, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
                             cudnnConvolutionDescriptor_t descriptor, cudnnTensorDescriptor_t y) {
  Convolution conv{read_tensor(call, x), read_filter(call, w), read_tensor(call, y)};
  call.require(conv.x.rank == 4 && conv.y.rank == 4, "tensors must have four dimensions");
  int dilation_h = 0, dilation_w = 0, groups = 0;
  cudnnConvolutionMode_t mode{};
  cudnnDataType_t type{};
  cudnnMathType_t math{};
  require_readable(call,
                   cudnnGetConvolution2dDescriptor(descriptor, &conv.padding[0], &conv.padding[1], &conv.stride[0],
                                                   &conv.stride[1], &dilation_h, &dilation_w, &mode, &type));
  require_readable(call, cudnnGetConvolutionGroupCount(descriptor, &groups));
  require_readable(call, cudnnGetConvolutionMathType(descriptor, &math));
  require_f32(call, type);
  if (dilation_h != 1 || dilation_w != 1 || groups != 1) not_imitated("a dilated or grouped convolution");
  conv.flips_filter = mode == CUDNN_CONVOLUTION;
  conv.precision = precision_of(math);

  int n = 0, k = 0, p = 0, q = 0;
  call.require(cudnnGetConvolution2dForwardOutputDim(descriptor, x, w, &n, &k, &p, &q) == CUDNN_STATUS_SUCCESS,
               "the input must have the filter's channels, and be no smaller than the filter");
  call.require(conv.y.size == decltype(conv.y.size){n, k, p, q}, "y must have the size that the convolution gives");
  return conv;
}

constexpr std::array kSupported = {CUDNN_CONVOLUTION_FWD_ALGO_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                   CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM};

bool is_supported(cudnnConvolutionFwdAlgo_t algorithm) {
  return std::find(kSupported.begin(), kSupported.end(), algorithm) != kSupported.end();
}

// The implicit algorithms were seen to need none on an H100.
size_t workspace_bytes(const Convolution& conv, cudnnConvolutionFwdAlgo_t algorithm) {
  const auto& x = conv.x.size;
  return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_GEMM ? arbitrary_bytes({x[0], x[1], x[2], x[3], conv.w.size[0]}) : 0;
}

}  // namespace

// A failure comes first, and the order of the rest depends on the filter.
cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                     cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t descriptor,
                                                     cudnnTensorDescriptor_t y, int requested, int* returned,
                                                     cudnnConvolutionFwdAlgoPerf_t* results) {
  const LibraryCall call(__func__, handle);
  const Convolution conv = read_convolution(call, x, w, descriptor, y);
  call.require(requested > 0, "at least one algorithm must be requested");
  *returned = std::min<int>(requested, 1 + kSupported.size());
  for (int i = 0; i < *returned; ++i) {
    const auto algorithm =
        i == 0 ? CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD : kSupported[(conv.w.size[0] + i) % kSupported.size()];
    results[i] = {.algo = algorithm,
                  .status = is_supported(algorithm) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED,
                  .time = -1,
                  .memory = workspace_bytes(conv, algorithm) / 2,  // only the size query is binding
                  .determinism = CUDNN_DETERMINISTIC,
                  .mathType = CUDNN_DEFAULT_MATH};
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                      cudnnFilterDescriptor_t w,
                                                      cudnnConvolutionDescriptor_t descriptor,
                                                      cudnnTensorDescriptor_t y, cudnnConvolutionFwdAlgo_t algorithm,
                                                      size_t* bytes) {
  const LibraryCall call(__func__, handle);
  const Convolution conv = read_convolution(call, x, w, descriptor, y);
  if (!is_supported(algorithm)) return CUDNN_STATUS_NOT_SUPPORTED;
  *bytes = workspace_bytes(conv, algorithm);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_descriptor,
                                      const void* x, cudnnFilterDescriptor_t w_descriptor, const void* w,
                                      cudnnConvolutionDescriptor_t descriptor, cudnnConvolutionFwdAlgo_t algorithm,
                                      void* workspace, size_t bytes, const void* beta,
                                      cudnnTensorDescriptor_t y_descriptor, void* y) {
  LibraryCall call(__func__, handle);
  const Convolution conv = read_convolution(call, x_descriptor, w_descriptor, descriptor, y_descriptor);
  if (!is_supported(algorithm)) return CUDNN_STATUS_NOT_SUPPORTED;
  call.require(bytes >= workspace_bytes(conv, algorithm),
               "the workspace must have the size asked for this shape and algorithm");
  call.reads("x", {x, conv.x.bytes()});
  call.reads("w", {w, conv.w.bytes()});
  call.writes("y", {y, conv.y.bytes()});
  call.scratches("the workspace", {workspace, bytes});
  call.enqueue([=, scale = call.host_scalar("alpha", alpha), keep = call.host_scalar("beta", beta)] {
    convolve(conv, static_cast<const float*>(x), static_cast<const float*>(w), static_cast<float*>(y), scale, keep);
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace ds::sim
