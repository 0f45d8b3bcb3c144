// What the back end assumes of the CUDA runtime.
#include "kernels/base/cuda/launch.cuh"
#include "tests/kernels/cuda/gpu_test.h"

namespace ds::test::runtime_test {
namespace {

using namespace kernels::cuda;
using RuntimeContract = GpuTest;

__global__ void touch_shared(int floats, float* out) {
  float* shared = dynamic_shared<float>();
  for (const int i : block_stride(floats)) shared[i] = static_cast<float>(i);
  __syncthreads();
  if (threadIdx.x == 0 && floats > 0) *out = shared[floats - 1];
}

// Spins for about a tenth of a second.
__global__ void keep_busy(float* out) {
  const long long start = clock64();
  while (clock64() - start < 200'000'000) {
  }
  *out = 1;
}

cudaError_t try_launch(kernels::CudaStream& stream, dim3 blocks, dim3 threads, int floats, float* out) {
  void* arguments[] = {&floats, &out};
  enqueue_kernel(touch_shared, blocks, threads, arguments, floats * sizeof(float), stream.native());
  return cudaGetLastError();
}

TEST_F(RuntimeContract, RefusesEmptyAndOversizedGrids) {
  EXPECT_EQ(try_launch(stream(), dim3(70000, 1), 32, 0, nullptr), cudaSuccess);
  EXPECT_EQ(try_launch(stream(), dim3(1, 65535), 1024, 0, nullptr), cudaSuccess);
  EXPECT_NE(try_launch(stream(), 0, 32, 0, nullptr), cudaSuccess);
  EXPECT_NE(try_launch(stream(), dim3(1, 65536), 32, 0, nullptr), cudaSuccess);
  EXPECT_NE(try_launch(stream(), 1, 1025, 0, nullptr), cudaSuccess);
}

TEST_F(RuntimeContract, Grants48KiBOfSharedMemoryAndRefusesMore) {
  constexpr int kFloats = 48 * 1024 / sizeof(float);
  const GpuMatrix out = filled(1, 1, kNan);
  EXPECT_EQ(try_launch(stream(), 1, kBlock, kFloats, out.data), cudaSuccess);
  EXPECT_EQ(get(out), Floats{kFloats - 1});
  EXPECT_NE(try_launch(stream(), 1, kBlock, kFloats + 1, out.data), cudaSuccess);
}

TEST_F(RuntimeContract, StagedCopiesAndTheDefaultStreamDoNotWaitForQueuedWork) {
  const GpuMatrix flag = filled(1, 1, 0), other = filled(1, 1, 0);
  const float source = 2;
  float arrived = 0;
  launch(stream(), keep_busy, {1, 1}, flag.data);
  stream().upload(other.data, &source, sizeof source);
  stream().download(&arrived, flag.data, sizeof arrived);
  DS_CUDA(cudaStreamSynchronize, cudaStreamLegacy);
  EXPECT_EQ(cudaStreamQuery(stream().native()), cudaErrorNotReady);
  stream().wait();
  EXPECT_EQ(arrived, 1);
}

}  // namespace
}  // namespace ds::test::runtime_test
