#include "kernels/base/cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <chrono>
#include <limits>
#include <stdexcept>

namespace ds::kernels::cpu::thread_pool_test {
namespace {

// Returns only if all the pool's threads take a task.
template <class Task>
void on_every_thread(ThreadPool& pool, const Task& task) {
  std::atomic<int> arrived = 0;
  pool.run(pool.threads(), [&](int64_t /*index*/, int thread) {
    ++arrived;
    while (arrived < pool.threads()) std::this_thread::yield();
    task(thread);
  });
}

TEST(ThreadPool, RunsEachTaskOnceEvenWithMoreThreadsThanCores) {
  for (const int threads : {1, 2, 5, 33}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs(round % 41);
      pool.run(std::ssize(runs), [&](int64_t index, int /*thread*/) { ++runs[index]; });
      ASSERT_EQ(runs, std::vector<int>(runs.size(), 1)) << threads << " threads";
    }
  }
}

TEST(ThreadPool, ThreadNumbersAreExclusiveAndBelowTheTaskCount) {
  ThreadPool pool(6);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::atomic<bool>> busy(3);
    pool.run(3, [&](int64_t /*index*/, int thread) {
      EXPECT_FALSE(busy.at(thread).exchange(true));
      std::this_thread::yield();
      busy[thread] = false;
    });
  }
}

TEST(ThreadPool, WakesWorkersThatFellAsleep) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  std::vector<int> seen(3);
  on_every_thread(pool, [&](int thread) { ++seen[thread]; });
  EXPECT_EQ(seen, std::vector<int>(3, 1));
}

TEST(ThreadPool, RethrowsFromAnyThreadAndStaysUsable) {
  ThreadPool pool(3);
  for (const int thrower : {0, 1, 2}) {
    const auto task = [&](int thread) {
      if (thread == thrower) throw std::runtime_error("task");
    };
    EXPECT_THROW(on_every_thread(pool, task), std::runtime_error);
  }
  std::atomic<int> runs = 0;
  pool.run(10, [&](int64_t /*index*/, int /*thread*/) { ++runs; });
  EXPECT_EQ(runs, 10);
}

TEST(ThreadPool, FlushesDenormalsInTasksOnly) {
  const auto halve_smallest_normal = [] {
    const volatile float smallest = std::numeric_limits<float>::min();
    return smallest / 2;
  };
  for (const int threads : {1, 3}) {
    ThreadPool pool(threads);
    std::vector<float> halves(threads, 1);
    on_every_thread(pool, [&](int thread) { halves[thread] = halve_smallest_normal(); });
    EXPECT_EQ(halves, std::vector<float>(threads, 0));
    EXPECT_GT(halve_smallest_normal(), 0);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::thread_pool_test
