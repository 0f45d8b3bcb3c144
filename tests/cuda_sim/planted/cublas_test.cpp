// Breaches of cuBLAS's contract, beside calls that keep it.
#include <bit>

#include "kernels/base/cuda/tables.h"
#include "tests/cuda_sim/planted/support.h"

namespace ds::sim::planted::cublas_test {
namespace {

using kernels::cuda::cublas;

// Column-major C [2, 3] = A [2, 4] B [4, 3]. A test spoils one member and calls multiply().
class Cublas : public SimulatorTest {
 protected:
  Cublas() {
    cublas().cublasCreate_v2(&handle_);
    cublas().cublasSetStream_v2(handle_, stream_);
  }
  ~Cublas() override { cublas().cublasDestroy_v2(handle_); }

  Floats multiply() {
    cublas().cublasSgemm_v2(handle_, op_a_, op_b_, 2, 3, 4, alpha_, a_, lda_, b_, ldb_, &beta_, result_, 2);
    return c_.read(stream_);
  }

  TestStream stream_;
  cublasHandle_t handle_ = nullptr;
  DeviceArray a_{stream_, ramp(8)}, b_{stream_, ramp(12)}, c_{6};
  cublasOperation_t op_a_ = CUBLAS_OP_N, op_b_ = CUBLAS_OP_N;
  int lda_ = 2, ldb_ = 4;
  float one_ = 1, beta_ = 0;
  const float* alpha_ = &one_;
  float* result_ = c_;
};

TEST_F(Cublas, IsColumnMajor) {
  EXPECT_EQ(multiply(), (Floats{50, 60, 114, 140, 178, 220}));
  op_a_ = op_b_ = CUBLAS_OP_T;
  lda_ = 4;
  ldb_ = 3;
  EXPECT_EQ(multiply(), (Floats{70, 158, 80, 184, 90, 210}));
}

TEST_F(Cublas, ReadsTheResultUnlessBetaIsZero) {
  beta_ = 1;
  EXPECT_TRUE(all_nan(multiply()));
  c_.write(stream_, Floats(6, 1));
  beta_ = 2;
  EXPECT_EQ(multiply(), (Floats{52, 62, 116, 142, 180, 222}));
}

TEST_F(Cublas, ALeadingDimensionCoversTheStoredRows) {
  op_a_ = CUBLAS_OP_T;
  EXPECT_DEATH(multiply(), "cublasSgemm: a leading dimension");
}

TEST_F(Cublas, AMatrixLiesWithinItsAllocation) {
  ldb_ = 5;
  EXPECT_DEATH(multiply(), "cublasSgemm: B is out of bounds");
}

TEST_F(Cublas, TheResultOverlapsNoFactor) {
  result_ = b_ + 6;
  EXPECT_DEATH(multiply(), "C must not overlap B");
}

TEST_F(Cublas, ScalarsAreOnTheHost) {
  alpha_ = a_;
  EXPECT_DEATH(multiply(), "alpha must point to a float on the host");
}

TEST_F(Cublas, AHandleBelongsToOneDeviceAndStream) {
  const TestStream other;
  EXPECT_DEATH(cublas().cublasSetStream_v2(handle_, other), "a handle must serve one stream");
  cudaSetDevice(1);
  EXPECT_DEATH(multiply(), "the handle belongs to device 0, but device 1 is current");
  cudaSetDevice(0);
}

TEST_F(Cublas, TheWorkspaceIsAlignedScratchAndSetAfterTheStream) {
  const DeviceArray workspace(stream_, Floats(kCount, 0));
  EXPECT_DEATH(cublas().cublasSetWorkspace_v2(handle_, workspace + 4, 64), "aligned to 256 bytes");
  cublas().cublasSetWorkspace_v2(handle_, workspace, workspace.bytes());
  EXPECT_DEATH(cublas().cublasSetStream_v2(handle_, stream_), "discards the workspace");
  multiply();
  EXPECT_TRUE(all_nan(workspace.read(stream_)));
}

// Two products of [8, 2] = [8, 8] [8, 2] in bf16, whose columns take turns in B and in C. Every factor is 1.
class NarrowCublas : public Cublas {
 protected:
  static Floats pairs_of(uint32_t bf16, size_t pairs) { return Floats(pairs, std::bit_cast<float>(bf16 << 16 | bf16)); }

  void sum_in_f32() { cublas().cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION); }
  void multiply_one() {
    cublas().cublasGemmEx(handle_, CUBLAS_OP_N, CUBLAS_OP_N, 8, 2, 8, alpha_, ones_, CUDA_R_16BF, 8, second_,
                          CUDA_R_16BF, second_leading_, &beta_, sums_, c_type_, 16, CUBLAS_COMPUTE_32F,
                          CUBLAS_GEMM_DEFAULT);
  }
  Floats multiply_both() {
    cublas().cublasGemmStridedBatchedEx(handle_, CUBLAS_OP_N, CUBLAS_OP_N, 8, 2, 8, alpha_, ones_, CUDA_R_16BF, 8, 0,
                                        second_, CUDA_R_16BF, second_leading_, b_stride_, &beta_, sums_, c_type_, 16,
                                        c_stride_, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    return sums_.read(stream_);
  }

  DeviceArray ones_{stream_, pairs_of(0x3F80, 32)}, sums_{stream_, Floats(64, 0)};
  const float* second_ = ones_;
  int second_leading_ = 16, b_stride_ = 8, c_stride_ = 8;
  cudaDataType c_type_ = CUDA_R_32F;
};

TEST_F(NarrowCublas, BatchesOfTheResultMayInterleaveButNotOverlap) {
  Floats expected(32, 8);
  expected.resize(64);
  EXPECT_EQ(multiply_both(), expected);
  for (const int overlapping : {0, 4, 12, 16}) {
    c_stride_ = overlapping;
    EXPECT_DEATH(multiply_both(), "the batches of C must not overlap");
  }
  c_stride_ = 24;
  multiply_both();
  c_stride_ = 48;
  EXPECT_DEATH(multiply_both(), "C is out of bounds");
}

TEST_F(NarrowCublas, EveryRowStartsAtAMultipleOf16Bytes) {
  multiply_one();
  second_leading_ = 12;
  EXPECT_DEATH(multiply_one(), "cublasGemmEx: .* leading dimension must be a multiple of 16 bytes");
  EXPECT_DEATH(multiply_both(), "BatchedEx: .* leading dimension must be a multiple of 16 bytes");
  second_leading_ = 16;
  b_stride_ = 4;
  EXPECT_DEATH(multiply_both(), "every batch stride must be a multiple of 16 bytes");
  b_stride_ = 8;
  second_ = ones_ + 2;
  EXPECT_DEATH(multiply_one(), "cublasGemmEx: B must be aligned to 16 bytes");
  EXPECT_DEATH(multiply_both(), "BatchedEx: B must be aligned to 16 bytes");
}

TEST_F(NarrowCublas, AResultOf16BitsNeedsSumsInF32) {
  c_type_ = CUDA_R_16BF;
  EXPECT_DEATH(multiply_one(), "cublasGemmEx: a result of 16 bits needs CUBLAS_MATH_DISALLOW");
  EXPECT_DEATH(multiply_both(), "BatchedEx: a result of 16 bits needs CUBLAS_MATH_DISALLOW");
  sum_in_f32();
  Floats expected = pairs_of(0x4100, 16);
  expected.resize(64);
  EXPECT_EQ(multiply_both(), expected);
}

}  // namespace
}  // namespace ds::sim::planted::cublas_test
