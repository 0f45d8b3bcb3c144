// The functions of cuDNN and cuBLAS that we call. The libraries are loaded on first use: linking them would cost every
// program a quarter of a second and 200 MB, and would stop it from starting on a machine without them.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>

// These take no handle, and work without a GPU.
#define DS_CUDNN_HOST_FUNCTIONS(X)     \
  X(cudnnGetVersion)                   \
  X(cudnnGetErrorString)               \
  X(cudnnGetLastErrorString)           \
  X(cudnnCreateTensorDescriptor)       \
  X(cudnnDestroyTensorDescriptor)      \
  X(cudnnSetTensor4dDescriptor)        \
  X(cudnnSetTensorNdDescriptor)        \
  X(cudnnCreateFilterDescriptor)       \
  X(cudnnDestroyFilterDescriptor)      \
  X(cudnnSetFilter4dDescriptor)        \
  X(cudnnCreateConvolutionDescriptor)  \
  X(cudnnDestroyConvolutionDescriptor) \
  X(cudnnSetConvolution2dDescriptor)   \
  X(cudnnSetConvolutionMathType)       \
  X(cudnnCreateDropoutDescriptor)      \
  X(cudnnDestroyDropoutDescriptor)     \
  X(cudnnCreateRNNDescriptor)          \
  X(cudnnDestroyRNNDescriptor)         \
  X(cudnnSetRNNDescriptor_v8)          \
  X(cudnnCreateRNNDataDescriptor)      \
  X(cudnnDestroyRNNDataDescriptor)     \
  X(cudnnSetRNNDataDescriptor)

#define DS_CUDNN_DEVICE_FUNCTIONS(X)         \
  X(cudnnCreate)                             \
  X(cudnnDestroy)                            \
  X(cudnnSetStream)                          \
  X(cudnnGetConvolutionForwardAlgorithm_v7)  \
  X(cudnnGetConvolutionForwardWorkspaceSize) \
  X(cudnnConvolutionForward)                 \
  X(cudnnSetDropoutDescriptor)               \
  X(cudnnGetRNNWeightSpaceSize)              \
  X(cudnnGetRNNWeightParams)                 \
  X(cudnnGetRNNTempSpaceSizes)               \
  X(cudnnRNNForward)                         \
  X(cudnnRNNBackwardData_v8)                 \
  X(cudnnRNNBackwardWeights_v8)

// Those of cuBLASLt are found through cuBLAS, which depends on it.
#define DS_CUBLAS_FUNCTIONS(X)            \
  X(cublasGetStatusString)                \
  X(cublasCreate_v2)                      \
  X(cublasDestroy_v2)                     \
  X(cublasSetStream_v2)                   \
  X(cublasSetWorkspace_v2)                \
  X(cublasSetMathMode)                    \
  X(cublasSgemm_v2)                       \
  X(cublasLtMatmulDescCreate)             \
  X(cublasLtMatmulDescDestroy)            \
  X(cublasLtMatmulDescSetAttribute)       \
  X(cublasLtMatrixLayoutCreate)           \
  X(cublasLtMatrixLayoutDestroy)          \
  X(cublasLtMatmulPreferenceCreate)       \
  X(cublasLtMatmulPreferenceDestroy)      \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatmulAlgoGetHeuristic)       \
  X(cublasLtMatmul)

namespace ds::kernels::cuda {

#define DS_TABLE_ENTRY(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)

// cuDNN 9 marks its convolution calls as deprecated in favour of the graph API, which builds a plan for each shape.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
struct CudnnTable {
  DS_CUDNN_HOST_FUNCTIONS(DS_TABLE_ENTRY)
  DS_CUDNN_DEVICE_FUNCTIONS(DS_TABLE_ENTRY)
};
#pragma GCC diagnostic pop

// The header overloads these two.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                              const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                              cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
static_assert(requires { static_cast<GemmEx*>(&::cublasGemmEx); });
using GemmStridedBatchedEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                            const void*, const void*, cudaDataType, int, long long, const void*,
                                            cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                            long long, int, cublasComputeType_t, cublasGemmAlgo_t);
static_assert(requires { static_cast<GemmStridedBatchedEx*>(&::cublasGemmStridedBatchedEx); });

struct CublasTable {
  DS_CUBLAS_FUNCTIONS(DS_TABLE_ENTRY)
  GemmEx* cublasGemmEx = nullptr;
  GemmStridedBatchedEx* cublasGemmStridedBatchedEx = nullptr;
};

#undef DS_TABLE_ENTRY

// Defined in table_loader.cpp, which the simulator replaces. They throw if the library cannot be loaded.
const CudnnTable& cudnn();
const CublasTable& cublas();

}  // namespace ds::kernels::cuda
