#include <numeric>
#include <thread>

#include "kernels/base/cuda/matrix.h"
#include "kernels/elementwise/elementwise.h"
#include "tests/kernels/cuda/gpu_test.h"
#include "tests/support/errors.h"

namespace ds::test::stream_test {
namespace {

using namespace kernels;
using CudaStreams = GpuTest;

TEST_F(CudaStreams, UploadHasReadItsSourceWhenItReturns) {
  const GpuMatrix rows = filled(3, 1000, kNan);
  Floats source(1000), expected;
  for (int row = 0; row < 3; ++row) {
    std::iota(source.begin(), source.end(), static_cast<float>(row));
    stream().upload(rows.data + row * 1000, source.data(), source.size() * sizeof(float));
    expected.insert(expected.end(), source.begin(), source.end());
  }
  std::fill(source.begin(), source.end(), kNan);
  EXPECT_EQ(get(rows), expected);
}

TEST_F(CudaStreams, PrefetchesThatComeAndGoKeepTheirOwnData) {
  const GpuMatrix rows = filled(4, 100, kNan);
  Floats source(100), expected;
  for (int row = 0; row < 4; ++row) {
    std::iota(source.begin(), source.end(), static_cast<float>(row));
    expected.insert(expected.end(), source.begin(), source.end());
    stream().prefetch(expected.data(), 400);  // never used
    const auto prefetched = stream().prefetch(source.data(), 400);
    std::fill(source.begin(), source.end(), kNan);
    prefetched->copy_to(rows.data + row * 100);
    if (row == 1) stream().wait();
  }
  EXPECT_EQ(get(rows), expected);
}

TEST_F(CudaStreams, WorkRunsInTheOrderItWasQueued) {
  const GpuMatrix x = put({1, 2, 3, 4}, 1);
  Floats before(4), after(4);
  stream().download(before.data(), x.data, 16);
  stream().copy(x.data, x.data + 2, 8);
  stream().zero(x.data + 3, 4);
  stream().download(after.data(), x.data, 16);
  run(stream(), Fill{9, x});
  stream().wait();
  EXPECT_EQ(before, Floats({1, 2, 3, 4}));
  EXPECT_EQ(after, Floats({3, 4, 3, 0}));
}

TEST_F(CudaStreams, ADownloadIsDeliveredOnce) {
  float value = 0;
  stream().download(&value, put({5}, 1).data, sizeof value);
  stream().wait();
  EXPECT_EQ(std::exchange(value, 6), 5);
  stream().wait();
  EXPECT_EQ(value, 6);
}

TEST_F(CudaStreams, AcceptsEmptyWork) {
  EXPECT_NO_THROW({
    stream().upload(nullptr, nullptr, 0);
    stream().download(nullptr, nullptr, 0);
    stream().copy(nullptr, nullptr, 0);
    stream().zero(nullptr, 0);
    run(stream(), Fill{1, GpuMatrix{nullptr, 0, 3}});
    stream().wait();
  });
}

// A new thread starts on device 0, and the fixture's stream is on the last.
TEST_F(CudaStreams, MayBeUsedAndDestroyedByOtherThreads) {
  const GpuMatrix x = put({1, 2}, 1), product = filled(1, 1, kNan);
  auto other = std::make_unique<CudaStream>(stream().device(), StreamOptions{});
  stream().wait();
  std::thread([&] {
    kernels::cuda::set_product(*other, Precision::fp32, {x.data, 1, 2}, {x.data, 2, 1}, product.data);
  }).join();
  std::thread([&] { other.reset(); }).join();
  EXPECT_EQ(get(product), Floats{5});
}

TEST_F(CudaStreams, ABufferMayOutliveItsStream) {
  auto other = std::make_unique<CudaStream>(stream().device(), StreamOptions{});
  const Buffer buffer = other->upload_array<float>(Floats{3, 4});
  other.reset();
  EXPECT_EQ(get({buffer.as<float>(), 1, 2}), Floats({3, 4}));
}

TEST_F(CudaStreams, RunningOutOfMemoryIsAnErrorThatLeavesTheStreamUsable) {
  EXPECT_THAT(error_of<OutOfMemory>([&] { stream().allocate(size_t{1} << 44); }),
              Mentions(stream().device().name(), "out of memory", "16777216 MiB more"));
  const GpuMatrix x = filled(1, 2, kNan);
  run(stream(), Fill{1, x});
  EXPECT_EQ(get(x), Floats({1, 1}));
}

}  // namespace
}  // namespace ds::test::stream_test
