// cuBLASLt's product with a bias. Its descriptors are ours too, since loading the real library takes 200 MB.
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "tests/cuda_sim/libraries/gemm.h"

namespace ds::sim {
namespace {

struct LtOperation : cublasLtMatmulDescOpaque_t {
  int32_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct LtLayout : cublasLtMatrixLayoutOpaque_t {
  cudaDataType type;
  int64_t rows, cols, leading;
};

// With the library's defaults.
struct LtPreference : cublasLtMatmulPreferenceOpaque_t {
  uint64_t workspace_bytes = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};
};

// What an algorithm from the heuristic relies on.
enum LtNeed { kLtAlignment, kLtWorkspaceBytes };

template <class T>
cublasStatus_t set_attribute(const char* call, T& attribute, const void* value, size_t bytes) {
  LibraryCall::require(call, bytes == sizeof(T), "the size must be that of the attribute's type");
  std::memcpy(static_cast<void*>(&attribute), value, sizeof(T));
  return CUBLAS_STATUS_SUCCESS;
}

template <class Ours, class Opaque>
cublasStatus_t destroy(Opaque* object) {
  delete static_cast<Ours*>(object);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  if (compute != CUBLAS_COMPUTE_32F || scale != CUDA_R_32F) not_imitated("this compute type of cuBLASLt");
  *operation = new LtOperation{};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy<LtOperation>(operation); }

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  constexpr const char* kCall = "cublasLtMatmulDescSetAttribute";
  auto& ours = static_cast<LtOperation&>(*operation);
  switch (name) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set_attribute(kCall, ours.op_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set_attribute(kCall, ours.op_b, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set_attribute(kCall, ours.epilogue, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set_attribute(kCall, ours.bias, value, bytes);
    default: not_imitated("this attribute of a cuBLASLt product");
  }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t leading) {
  *layout = new LtLayout{{}, type, static_cast<int64_t>(rows), static_cast<int64_t>(cols), leading};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy<LtLayout>(layout); }

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = new LtPreference{};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy<LtPreference>(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name, const void* value,
                                                    size_t bytes) {
  constexpr const char* kCall = "cublasLtMatmulPreferenceSetAttribute";
  auto& ours = static_cast<LtPreference&>(*preference);
  if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return set_attribute(kCall, ours.workspace_bytes, value, bytes);
  if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return set_attribute(kCall, ours.reductions, value, bytes);
  if (name < CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES || name > CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
    not_imitated("this preference of cuBLASLt");
  return set_attribute(kCall, ours.alignments.at(name - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES), value, bytes);
}

// It finds nothing for a result of one column, as it may for any shape.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t /*operation*/,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  const LibraryCall call("cublasLtMatmulAlgoGetHeuristic", reinterpret_cast<cublasHandle_t>(handle));
  const auto& limits = static_cast<const LtPreference&>(*preference);
  call.require(wanted > 0, "at least one algorithm must be asked for");
  call.require((limits.reductions & ~uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}) == 0,
               "a result of 16 bits needs its parts added in the compute type");
  *found = static_cast<const LtLayout*>(d)->cols == 1 ? 0 : 1;
  if (*found == 0) return CUBLAS_STATUS_NOT_SUPPORTED;
  *results = {.workspaceSize = limits.workspace_bytes, .state = CUBLAS_STATUS_SUCCESS};
  results->algo.data[kLtAlignment] = std::ranges::max(limits.alignments);
  results->algo.data[kLtWorkspaceBytes] = limits.workspace_bytes;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const Handle on_stream{reinterpret_cast<cublasHandle_t>(handle)->device, stream};
  LibraryCall call("cublasLtMatmul", &on_stream);
  const auto& ours = static_cast<const LtOperation&>(*operation);
  if (c != d || c_layout != d_layout || algorithm == nullptr || ours.epilogue != CUBLASLT_EPILOGUE_BIAS)
    not_imitated("this form of cublasLtMatmul");
  call.require(ours.bias != nullptr, "the bias must be given");
  call.require(workspace_bytes >= algorithm->data[kLtWorkspaceBytes] && Range{workspace}.begin() % 256 == 0,
               "the workspace must be as large as the heuristic was told, and aligned to 256 bytes");
  for (const void* data : {a, b, c, ours.bias})
    call.require(Range{data}.begin() % algorithm->data[kLtAlignment] == 0,
                 "pointers must be as aligned as the heuristic was told");

  const auto &of_a = static_cast<const LtLayout&>(*a_layout), &of_b = static_cast<const LtLayout&>(*b_layout);
  const auto& of_d = static_cast<const LtLayout&>(*d_layout);
  const auto after = [](int32_t op, const LtLayout& x) {
    return op == CUBLAS_OP_N ? std::pair(x.rows, x.cols) : std::pair(x.cols, x.rows);
  };
  const auto [m, k] = after(ours.op_a, of_a);
  call.require(m == of_d.rows && after(ours.op_b, of_b) == std::pair(k, of_d.cols), "the layouts' sizes must agree");
  const Defect defect = physical_gpu(on_stream.device) == settings().defective_gpu ? settings().defect : Defect::none;
  if (defect == Defect::refuses_bias) return CUBLAS_STATUS_EXECUTION_FAILED;
  return enqueue_gemm(call,
                      {m,
                       of_d.cols,
                       k,
                       {a, of_a.type, of_a.leading, static_cast<cublasOperation_t>(ours.op_a)},
                       {b, of_b.type, of_b.leading, static_cast<cublasOperation_t>(ours.op_b)},
                       {d, of_d.type, of_d.leading},
                       alpha,
                       beta,
                       defect == Defect::drops_bias ? nullptr : ours.bias},
                      {workspace, workspace_bytes});
}

}  // namespace ds::sim
