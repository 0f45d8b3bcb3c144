// A product whose bias cuBLASLt adds before it rounds the result. Its other epilogues are of no use to us: its GELU is
// the tanh approximation, and it has no SiLU or dropout.
#include <memory>

#include "kernels/base/cuda/gemm_call.h"
#include "kernels/base/cuda/libraries.h"

namespace ds::kernels::cuda {
namespace {

template <class Raw>
using LtObject = std::unique_ptr<std::remove_pointer_t<Raw>, cublasStatus_t (*)(Raw)>;

template <class Raw, class Create, class... Args>
LtObject<Raw> lt_object(cublasStatus_t (*destroy)(Raw), Create create, Args... args) {
  Raw raw = nullptr;
  check(create(&raw, args...), "creating a cuBLASLt object");
  return {raw, destroy};
}

// Of a factor that is [rows, cols] after its operation.
LtObject<cublasLtMatrixLayout_t> lt_layout(DType type, const GemmFactor& factor, int rows, int cols) {
  if (factor.operation == CUBLAS_OP_T) std::swap(rows, cols);
  return lt_object(cublas().cublasLtMatrixLayoutDestroy, cublas().cublasLtMatrixLayoutCreate, blas_type(type), rows,
                   cols, factor.stride);
}

LtObject<cublasLtMatmulDesc_t> lt_operation(const GemmCall& call, const void* bias) {
  auto operation =
      lt_object(cublas().cublasLtMatmulDescDestroy, cublas().cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    DS_CUBLAS(cublasLtMatmulDescSetAttribute, operation.get(), name, static_cast<const void*>(&value), sizeof value);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, static_cast<int32_t>(call.first.operation));
  set(CUBLASLT_MATMUL_DESC_TRANSB, static_cast<int32_t>(call.second.operation));
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_BIAS});
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  return operation;
}

// The alignment is the least that we ever have, so the choice of a kernel does not depend on an address.
LtObject<cublasLtMatmulPreference_t> lt_preference(size_t workspace_bytes) {
  auto preference = lt_object(cublas().cublasLtMatmulPreferenceDestroy, cublas().cublasLtMatmulPreferenceCreate);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    DS_CUBLAS(cublasLtMatmulPreferenceSetAttribute, preference.get(), name, &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{workspace_bytes});
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto name : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(name, uint32_t{16});
  }
  return preference;
}

}  // namespace

bool multiply_with_bias(CudaStream& stream, const GemmCall& call, const void* bias, void* c) {
  auto* const handle = reinterpret_cast<cublasLtHandle_t>(cublas_handle(stream));  // as cuBLAS's manual allows
  const Buffer& workspace = cublas_workspace(stream);
  const auto operation = lt_operation(call, bias);
  const auto first = lt_layout(call.type, call.first, call.m, call.k);
  const auto second = lt_layout(call.type, call.second, call.k, call.n);
  const auto result = lt_layout(call.type, {c, call.m, CUBLAS_OP_N}, call.m, call.n);

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status =
      cublas().cublasLtMatmulAlgoGetHeuristic(handle, operation.get(), first.get(), second.get(), result.get(),
                                              result.get(), lt_preference(workspace.bytes()).get(), 1, &best, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status, "cublasLtMatmulAlgoGetHeuristic");
  if (found == 0) return false;
  const float alpha = 1, beta = 0;
  DS_CUBLAS(cublasLtMatmul, handle, operation.get(), &alpha, call.first.data, first.get(), call.second.data,
            second.get(), &beta, c, result.get(), c, result.get(), &best.algo, workspace.data(), workspace.bytes(),
            stream.native());
  return true;
}

}  // namespace ds::kernels::cuda
