#include "kernels/base/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "common/error.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ds::kernels::cpu {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kKernelMode = 0x1F80 | 0x8040;  // the defaults, with denormal results and operands as zero
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
void relax() { _mm_pause(); }
#elif defined(__aarch64__)
constexpr uint64_t kKernelMode = uint64_t{1} << 24;  // flush to zero
uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
void relax() { asm volatile("yield"); }
#else
constexpr uint64_t kKernelMode = 0;
uint64_t float_mode() { return 0; }
void set_float_mode(uint64_t /*mode*/) {}
void relax() {}
#endif

// Fading gradients reach the denormal range, where some processors are a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals() { set_float_mode(kKernelMode); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { set_float_mode(before_); }

 private:
  uint64_t before_ = float_mode();
};

// Long enough to bridge the gap between two kernels, since waking a thread costs more than a small kernel.
constexpr std::chrono::microseconds kSpinTime{300};
constexpr int kSpinsPerYield = 128;

}  // namespace

template <class Condition>
void ThreadPool::Signal::wait_until(const Condition& holds) {
  if (holds()) return;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < kSpinsPerYield; ++spin) {
      if (holds()) return;
      relax();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, holds);
  --sleepers_;
}

void ThreadPool::Signal::notify() {
  if (sleepers_ == 0) return;
  { const std::lock_guard sleeper_has_reached_its_wait(mutex_); }
  changed_.notify_all();
}

ThreadPool::ThreadPool(int threads) : shares_(std::max(threads, 1)) {
  workers_.reserve(shares_.size());
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}. Use fewer.", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  job_opened_.notify();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run_erased(int64_t count, const void* task, Call call) {
  const FlushDenormals flush;
  if (count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < count; ++index) call(task, index, 0);
    return;
  }
  task_ = task;
  call_ = call;
  team_ = static_cast<int>(std::min<int64_t>(count, threads()));
  for (int thread = 0; thread < team_; ++thread) {
    shares_[thread].next.store(count * thread / team_, std::memory_order_relaxed);
    shares_[thread].end = count * (thread + 1) / team_;
  }
  ++job_;
  job_opened_.notify();
  take_tasks(0);
  ++job_;
  workers_left_.wait_until([this] { return inside_ == 0; });
  if (failed_) {
    failed_ = false;
    std::rethrow_exception(std::exchange(error_, nullptr));
  }
}

void ThreadPool::take_tasks(int thread) {
  try {
    for (int turn = 0; turn < team_; ++turn) {
      Share& share = shares_[(thread + turn) % team_];
      while (share.next.load(std::memory_order_relaxed) < share.end && !failed_) {
        const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index < share.end) call_(task_, index, thread);
      }
    }
  } catch (...) {
    if (!failed_.exchange(true)) error_ = std::current_exception();
  }
}

void ThreadPool::serve(int thread) {
  const FlushDenormals flush;
  uint64_t job = 0;
  while (true) {
    const uint64_t last = job;
    job_opened_.wait_until([&] {
      job = job_;
      return (job != last && job % 2 == 1) || stopping_;
    });
    if (stopping_) return;
    // Enter, then look again: either this sees that the job has closed, or its caller sees this thread inside.
    ++inside_;
    if (job_ == job && thread < team_) take_tasks(thread);
    if (--inside_ == 0) workers_left_.notify();
  }
}

}  // namespace ds::kernels::cpu
