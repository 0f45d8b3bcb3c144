// Breaches of cuBLAS's contract, beside calls that keep it.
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

}  // namespace
}  // namespace ds::sim::planted::cublas_test
