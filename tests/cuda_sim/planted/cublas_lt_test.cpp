// Breaches of cuBLASLt's contract beside a call that keeps it, and the stand-ins' 16-bit numbers.
#include <cmath>

#include "kernels/base/cuda/tables.h"
#include "tests/cuda_sim/libraries/narrow_values.h"
#include "tests/cuda_sim/planted/support.h"

namespace ds::sim::planted::cublas_lt_test {
namespace {

using kernels::cuda::cublas;

TEST(NarrowValues, ComeBackAsTheyWereAndTiesGoToTheEvenOne) {
  for (const cudaDataType type : {CUDA_R_16BF, CUDA_R_16F}) {
    for (uint16_t bits = 0; std::isfinite(from_16_bits(bits + 1, type)); ++bits) {
      const float value = from_16_bits(bits, type), halfway = value + (from_16_bits(bits + 1, type) - value) / 2;
      ASSERT_EQ(to_16_bits(-value, type), bits | 0x8000);
      ASSERT_EQ(to_16_bits(halfway, type), bits + bits % 2);
    }
  }
  EXPECT_EQ(from_16_bits(0x3555, CUDA_R_16F), 0.333251953125F);
  EXPECT_EQ(from_16_bits(1, CUDA_R_16F), 0x1p-24F);
  EXPECT_EQ(to_16_bits(65520, CUDA_R_16F), 0x7C00);
}

// Column-major C [8, 2] = A [8, 8] B [8, 2] + bias, in bf16. Read as bf16, each float of 1 is a 0 and then a 1.
class CublasLt : public SimulatorTest {
 protected:
  CublasLt() {
    lt_.cublasCreate_v2(&handle_);
    lt_.cublasSetStream_v2(handle_, stream_);
    lt_.cublasLtMatmulDescCreate(&operation_, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    lt_.cublasLtMatmulPreferenceCreate(&preference_);
    lt_.cublasLtMatrixLayoutCreate(&square_, CUDA_R_16BF, 8, 8, 8);
    lt_.cublasLtMatrixLayoutCreate(&tall_, CUDA_R_16BF, 8, 2, 8);
  }
  ~CublasLt() override {
    for (cublasLtMatrixLayout_t layout : {square_, tall_}) lt_.cublasLtMatrixLayoutDestroy(layout);
    lt_.cublasLtMatmulPreferenceDestroy(preference_);
    lt_.cublasLtMatmulDescDestroy(operation_);
    lt_.cublasDestroy_v2(handle_);
  }

  Floats multiply() {
    const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    lt_.cublasLtMatmulDescSetAttribute(operation_, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue);
    lt_.cublasLtMatmulDescSetAttribute(operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<const void*>(&bias_),
                                       sizeof bias_);
    lt_.cublasLtMatmulPreferenceSetAttribute(preference_, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions_, 4);
    auto* const handle = reinterpret_cast<cublasLtHandle_t>(handle_);
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    lt_.cublasLtMatmulAlgoGetHeuristic(handle, operation_, square_, tall_, tall_, tall_, preference_, 1, &best, &found);
    const float alpha = 1, beta = 0;
    lt_.cublasLtMatmul(handle, operation_, &alpha, ones_, a_layout_is_square_ ? square_ : tall_, ones_, tall_, &beta,
                       c_, tall_, c_, tall_, &best.algo, nullptr, 0, stream_);
    return c_.read(stream_);
  }

  const kernels::cuda::CublasTable& lt_ = cublas();
  TestStream stream_;
  cublasHandle_t handle_ = nullptr;
  cublasLtMatmulDesc_t operation_ = nullptr;
  cublasLtMatmulPreference_t preference_ = nullptr;
  cublasLtMatrixLayout_t square_ = nullptr, tall_ = nullptr;
  DeviceArray ones_{stream_, Floats(32, 1)}, c_{8};
  const float* bias_ = ones_;
  uint32_t reductions_ = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  bool a_layout_is_square_ = true;
};

TEST_F(CublasLt, AddsTheBiasToEachColumn) { EXPECT_EQ(multiply(), Floats(8, 4 + 1)); }

TEST_F(CublasLt, NeedsItsSumsInF32) {
  reductions_ = CUBLASLT_REDUCTION_SCHEME_MASK;
  EXPECT_DEATH(multiply(), "parts added in the compute type");
}

TEST_F(CublasLt, ReliesOnTheAlignmentThatItsHeuristicWasTold) {
  bias_ += 4;
  EXPECT_DEATH(multiply(), "as aligned as the heuristic was told");
}

TEST_F(CublasLt, NeedsLayoutsThatAgree) {
  a_layout_is_square_ = false;
  EXPECT_DEATH(multiply(), "sizes must agree");
}

}  // namespace
}  // namespace ds::sim::planted::cublas_lt_test
