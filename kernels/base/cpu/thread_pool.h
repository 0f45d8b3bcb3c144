#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace ds::kernels::cpu {

// Runs numbered tasks on the calling thread and its workers. Each thread starts on the same share of the numbers every
// time, which keeps its cache useful, and then helps the others. Nobody waits for a worker that has not started, so a
// busy machine slows the pool but cannot stall it. Tasks run with denormal numbers flushed to zero.
class ThreadPool {
 public:
  // `threads` counts the caller.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  // Calls task(index, thread) for each index below `count`, with thread < min(threads(), count). If tasks throw, one of
  // the exceptions is rethrown once no task is running. A task must not call run().
  template <class Task>
  void run(int64_t count, const Task& task) {
    run_erased(count, &task, [](const void* erased, int64_t index, int thread) {
      (*static_cast<const Task*>(erased))(index, thread);
    });
  }

 private:
  using Call = void (*)(const void* task, int64_t index, int thread);

  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  // Where threads wait for a condition on atomics: spinning at first, then asleep.
  class Signal {
   public:
    template <class Condition>
    void wait_until(const Condition& holds);
    void notify();

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<int> sleepers_ = 0;
  };

  void run_erased(int64_t count, const void* task, Call call);
  void take_tasks(int thread);
  void serve(int thread);
  void stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;

  // Written only while no job is open and no worker is inside.
  const void* task_ = nullptr;
  Call call_ = nullptr;
  int team_ = 0;

  std::atomic<uint64_t> job_ = 0;  // odd while a job is open
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  Signal job_opened_, workers_left_;
  alignas(64) std::atomic<int> inside_ = 0;
};

}  // namespace ds::kernels::cpu
