#include "kernels/base/memory_pool.h"

#include <cstdlib>
#include <cstring>
#include <vector>

#include "common/random.h"
#include "tests/support/errors.h"

namespace ds::test::memory_pool_test {
namespace {

using kernels::Buffer;
using kernels::MemoryPool;

constexpr size_t kMiB = size_t{1} << 20;

class LimitedSource final : public kernels::MemorySource {
 public:
  explicit LimitedSource(size_t limit) : left_(limit) {}
  void* acquire(size_t bytes) override {
    void* data = nullptr;
    if (bytes > left_ || posix_memalign(&data, MemoryPool::kAlignment, bytes) != 0) return nullptr;
    left_ -= bytes;
    return data;
  }
  void release(void* data, size_t bytes) noexcept override {
    left_ += bytes;
    std::free(data);
  }

 private:
  size_t left_;
};

std::shared_ptr<MemoryPool> pool_of(size_t limit, bool reuse = true) {
  return std::make_shared<MemoryPool>("cpu:7", std::make_unique<LimitedSource>(limit), reuse);
}

TEST(MemoryPool, LiveBuffersAreAlignedAndNeverOverlap) {
  const auto pool = pool_of(4096 * kMiB);
  Random random(RandomKey(1));
  std::vector<Buffer> live(40);
  for (int round = 0; round < 3000; ++round) {
    Buffer& buffer = live[random.below(std::ssize(live))];
    buffer = pool->allocate(1 + random.below(int64_t{1} << random.below(25)));
    ASSERT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % MemoryPool::kAlignment, 0);
    for (const Buffer& other : live) {
      const bool apart = other.as<char>() + other.bytes() <= buffer.as<char>() ||
                         buffer.as<char>() + buffer.bytes() <= other.as<char>();
      ASSERT_TRUE(&other == &buffer || apart);
    }
  }
  live.clear();
  EXPECT_EQ(pool->use().in_use, 0);
}

TEST(MemoryPool, F11StepsOfVaryingSizeStopAcquiringMemory) {
  const auto pool = pool_of(4096 * kMiB);
  Random random(RandomKey(2));
  const auto step = [&] {
    const size_t frames = 100 + random.below(2000);
    std::vector<Buffer> activations;
    for (const size_t width : {644, 10368, 5248, 5248, 19200, 3200, 19200, 116}) {
      const Buffer scratch = pool->allocate(frames * width / 2);
      activations.push_back(pool->allocate(frames * width));
    }
  };
  for (int i = 0; i < 500; ++i) step();
  const kernels::MemoryUse warm = pool->use();
  for (int i = 0; i < 5000; ++i) step();
  EXPECT_EQ(pool->use().acquisitions, warm.acquisitions);
  EXPECT_LT(pool->use().reserved, 2 * pool->use().peak_in_use);
}

TEST(MemoryPool, IdleChunksMakeRoomBeforeItGivesUp) {
  const auto pool = pool_of(100 * kMiB);
  pool->allocate(60 * kMiB);
  const Buffer large = pool->allocate(99 * kMiB + 1);
  EXPECT_THAT(error_of([&] { pool->allocate(5 * kMiB); }), Mentions("cpu:7", "out of memory", "5 MiB", "99 MiB"));
}

TEST(MemoryPool, WithoutReuseEachBufferIsExactAndOutlivesThePoolsOwner) {
  auto pool = pool_of(kMiB, /*reuse=*/false);
  const Buffer buffer = pool->allocate(13);
  EXPECT_EQ(pool->use().reserved, 13);
  EXPECT_EQ(pool->allocate(0).data(), nullptr);
  pool.reset();
  std::memset(buffer.data(), 1, buffer.bytes());
}

}  // namespace
}  // namespace ds::test::memory_pool_test
