// Streams are queues that run only when the host waits, in the order that settings().policy gives.
#pragma once

#include <cuda_runtime_api.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tests/cuda_sim/machine/machine.h"
#include "tests/cuda_sim/machine/memory.h"

namespace ds::sim {

// Why a stream cannot go on yet, or nothing if it can.
using Obstacle = std::optional<std::string>;

class Queue;

// A point in a queue: reached when that many of its entries have run. One with no queue is always reached.
struct Fence {
  std::shared_ptr<Queue> queue;
  uint64_t entries = 0;

  bool reached() const;
  // Runs the queue, and whatever it waits for, up to here.
  Obstacle advance() const;
};

class Queue : public std::enable_shared_from_this<Queue> {
 public:
  explicit Queue(int device) : device_(device) {}

  int device() const { return device_; }
  Fence end() { return {shared_from_this(), done_ + entries_.size()}; }
  uint64_t oldest_pending_serial() const { return entries_.empty() ? UINT64_MAX : entries_.front().serial; }

  void push(Work work);
  // Holds back later entries until `gate` finds no obstacle.
  void push_gate(std::function<Obstacle()> gate);
  // Whether the host asked about this same point last time, with nothing queued since.
  bool is_polled_again(const Fence& fence);

 private:
  friend struct Fence;

  struct Entry {
    uint64_t serial;
    Work work;
    std::function<Obstacle()> gate;
  };

  void append(Work work, std::function<Obstacle()> gate);

  const int device_;
  std::deque<Entry> entries_;
  uint64_t done_ = 0;
  uint64_t polled_ = 0;
  bool advancing_ = false;
};

cudaStream_t create_stream(int device);
// Its queued work still runs.
void destroy_stream(cudaStream_t stream);
// Faults, naming `caller`, for a destroyed stream or the default one.
Queue& queue_of(cudaStream_t stream, std::string_view caller);
// The same, and also for a stream of another device than the current one.
Queue& local_queue_of(cudaStream_t stream, std::string_view caller);
// Where a stream's work ends at present. Faults as queue_of() does, and for a stream that is being captured.
Fence end_of(cudaStream_t stream, std::string_view caller);

// These release the lock while other host threads have yet to queue something that is needed.
void wait_for(Lock& lock, const Fence& fence);
void wait_for_device(Lock& lock, int device);
// Lets those waits look again.
void wake_waiters();
// Whether the fence is reached. Only a host that keeps asking makes the work run.
bool poll(const Fence& fence);

// Frees device memory once the work queued so far has run, without running it: cudaFree may or may not wait.
void free_after_queued_work(void* data);

}  // namespace ds::sim
