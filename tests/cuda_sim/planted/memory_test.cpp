// Pointers that lead to the wrong memory, beside uses that are right.
#include <thread>

#include "tests/cuda_sim/planted/support.h"

namespace ds::sim::planted::memory_test {
namespace {

class Memory : public SimulatorTest {
 protected:
  Floats copied_through_struct(const float* from) {
    launch(copy_through_struct, 1, kCount, 0, stream_, Pointers{from, y_});
    return y_.read(stream_);
  }

  TestStream stream_;
  DeviceArray x_{stream_, ramp()}, y_;
};

TEST_F(Memory, StartsAsNaN) { EXPECT_TRUE(all_nan(DeviceArray(1'000'000).read(stream_))); }

TEST_F(Memory, TheHostCannotDereferenceIt) {
  launch_copy(stream_, x_, y_);
  EXPECT_EQ(y_.read(stream_), ramp());
  EXPECT_DEATH(static_cast<volatile float*>(y_.data())[3] = 1, "the host dereferences memory of device 0");
}

TEST_F(Memory, OtherCrashesAreLeftAlone) {
  void* pinned = nullptr;
  cudaMallocHost(&pinned, 4);
  cudaFreeHost(pinned);
  EXPECT_DEATH(*static_cast<volatile float*>(pinned) = 1, "^$|AddressSanitizer");
}

TEST_F(Memory, AKernelTakesPinnedButNoOtherHostMemory) {
  Floats host = ramp();
  EXPECT_DEATH(launch_copy(stream_, host.data(), y_), "argument 1 of .*copy is host memory");
  void* pinned = nullptr;
  cudaMallocHost(&pinned, y_.bytes());
  launch_copy(stream_, std::copy(host.begin(), host.end(), static_cast<float*>(pinned)) - kCount, y_);
  EXPECT_EQ(y_.read(stream_), host);
  cudaFreeHost(pinned);
}

TEST_F(Memory, TheCheckerFindsAHostPointerInsideAStruct) {
  EXPECT_EQ(copied_through_struct(x_), ramp());
  if (build() != Build::checked) return;
  EXPECT_DEATH(copied_through_struct(ramp().data()), "copy_through_struct.* host (memory|pointer)");
}

TEST_F(Memory, OfAnotherDeviceIsOutOfReach) {
  cudaSetDevice(2);
  const TestStream other_stream;
  const DeviceArray other(other_stream, ramp());
  EXPECT_DEATH(launch_copy(stream_, x_, y_), "uses a stream of device 0 while device 2 is current");
  cudaSetDevice(0);
  EXPECT_DEATH(launch_copy(stream_, other, y_), "argument 1 of .*copy is memory of device 2 from device 0");
  EXPECT_DEATH(copied_through_struct(other), "memory of device 2 from device 0");
  EXPECT_DEATH(other.read(stream_), "the source of cudaMemcpyAsync is memory of device 2");
}

TEST_F(Memory, MayBeFreedAfterItsLastUseIsQueued) {
  const float* freed = nullptr;
  {
    const DeviceArray temporary(stream_, ramp());
    launch_copy(stream_, freed = temporary, y_);
  }
  EXPECT_DEATH(launch_copy(stream_, freed, y_), "freed");
  EXPECT_DEATH(copied_through_struct(freed), "freed");
  EXPECT_DEATH(cudaFree(const_cast<float*>(freed)), "not a live allocation");
  EXPECT_EQ(y_.read(stream_), ramp());
}

TEST_F(Memory, CopiesAreCheckedAtBothEnds) {
  Floats host(kCount);
  EXPECT_DEATH(cudaMemcpyAsync(y_ + 1, x_, x_.bytes(), cudaMemcpyDeviceToDevice, stream_),
               "destination .* out of bounds");
  EXPECT_DEATH(cudaMemcpyAsync(x_ + 1, x_, 8, cudaMemcpyDeviceToDevice, stream_), "overlap");
  EXPECT_DEATH(cudaMemcpyAsync(y_, x_, 4, cudaMemcpyHostToDevice, stream_), "its direction says host");
  EXPECT_DEATH(cudaMemsetAsync(host.data(), 0, 4, stream_), "is host memory");
  cudaMemcpyAsync(y_, x_, x_.bytes(), cudaMemcpyDeviceToDevice, stream_);
  cudaMemsetAsync(y_, 0, sizeof(float), stream_);
  host = ramp();
  host[0] = 0;
  EXPECT_EQ(y_.read(stream_), host);
}

TEST_F(Memory, RunsOutAndComesBack) {
  constexpr size_t kMost = size_t{3} << 30;
  void *first = nullptr, *second = nullptr;
  ASSERT_EQ(cudaMalloc(&first, kMost), cudaSuccess);
  EXPECT_EQ(cudaMalloc(&second, kMost), cudaErrorMemoryAllocation);
  cudaMemsetAsync(first, 0, 4, stream_);
  cudaFree(first);
  EXPECT_EQ(cudaMalloc(&second, kMost), cudaSuccess);
  cudaFree(second);
}

using Devices = SimulatorTest;

TEST_F(Devices, AreCounted) {
  int count = -1;
  settings().devices = 0;
  EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorNoDevice);
  EXPECT_EQ(count, -1);
  settings().devices = Settings().devices;
  EXPECT_EQ(cudaGetDeviceCount(&count), cudaSuccess);
  EXPECT_EQ(count, 4);
  EXPECT_EQ(cudaSetDevice(4), cudaErrorInvalidDevice);
}

TEST_F(Devices, EachServesAThreadOfItsOwn) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int device = 0; device < 4; ++device) {
    threads.emplace_back([device] {
      cudaSetDevice(device);
      const TestStream stream;
      for (int round = 0; round < 20; ++round) {
        const Floats values = ramp(kCount, static_cast<float>(100 * device + round));
        const DeviceArray x(stream, values), y;
        launch(barrier_before_overwriting, 1, kCount, 0, stream, false, x, y);
        EXPECT_EQ(y.read(stream), Floats(values.rbegin(), values.rend()));
      }
    });
  }
}

}  // namespace
}  // namespace ds::sim::planted::memory_test
