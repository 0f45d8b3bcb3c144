#include "tests/cuda_sim/machine/streams.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <utility>
#include <vector>

#include "tests/cuda_sim/machine/graphs.h"

namespace ds::sim {
namespace {

struct Streams {
  std::map<cudaStream_t, std::shared_ptr<Queue>> handles;
  std::vector<std::shared_ptr<Queue>> queues;  // in order of creation; includes destroyed ones with work left
  uint64_t next_serial = 0;
  std::condition_variable changed;
};

Streams& streams() { return immortal<Streams>(); }

// Puts the machine at rest before the host goes on.
void settle() {
  protect_devices();
  std::vector<uint64_t> oldest(kMaxDevices, UINT64_MAX);
  for (const auto& queue : streams().queues) {
    oldest[queue->device()] = std::min(oldest[queue->device()], queue->oldest_pending_serial());
  }
  for (int device = 0; device < kMaxDevices; ++device) release_freed(device, oldest[device]);
  std::erase_if(streams().queues, [](const auto& queue) {
    return queue.use_count() == 1 && queue->oldest_pending_serial() == UINT64_MAX;
  });
}

Obstacle run_under_policy(const Fence& fence) {
  if (settings().policy == StreamPolicy::others_first && fence.queue) {
    for (const auto& queue : streams().queues) {
      if (queue != fence.queue) queue->end().advance();
    }
    fence.queue->end().advance();
  }
  Obstacle obstacle = fence.advance();
  settle();
  return obstacle;
}

}  // namespace

bool Fence::reached() const { return !queue || queue->done_ >= entries; }

Obstacle Fence::advance() const {
  if (reached()) return std::nullopt;
  if (queue->advancing_) return "streams wait for each other";
  queue->advancing_ = true;
  Obstacle obstacle;
  while (!reached()) {
    const Queue::Entry& entry = queue->entries_.front();
    if (!entry.gate) {
      run_on_device(queue->device_, entry.serial, entry.work);
    } else if ((obstacle = entry.gate())) {
      break;
    }
    queue->entries_.pop_front();
    ++queue->done_;
  }
  queue->advancing_ = false;
  return obstacle;
}

void Queue::append(Work work, std::function<Obstacle()> gate) {
  entries_.push_back({streams().next_serial++, std::move(work), std::move(gate)});
  polled_ = 0;
  wake_waiters();
}

void Queue::push(Work work) {
  if (is_captured(*this)) return add_to_capture(*this, std::move(work));
  append(std::move(work), nullptr);
}

void Queue::push_gate(std::function<Obstacle()> gate) {
  if (is_captured(*this)) not_imitated("a capture of a wait for another stream");
  append({}, std::move(gate));
}

bool Queue::is_polled_again(const Fence& fence) { return std::exchange(polled_, fence.entries) == fence.entries; }

cudaStream_t create_stream(int device) {
  const auto queue = std::make_shared<Queue>(device);
  auto* handle = reinterpret_cast<cudaStream_t>(queue.get());
  streams().handles.emplace(handle, queue);
  streams().queues.push_back(queue);
  return handle;
}

void destroy_stream(cudaStream_t stream) {
  const Fence end = end_of(stream, "cudaStreamDestroy");
  streams().handles.erase(stream);
  run_under_policy(end);
}

Queue& queue_of(cudaStream_t stream, std::string_view caller) {
  if (stream == nullptr) fault("{} uses the default stream, which is not ordered against our own", caller);
  const auto found = streams().handles.find(stream);
  if (found == streams().handles.end()) fault("{} uses a stream that does not exist", caller);
  return *found->second;
}

Queue& local_queue_of(cudaStream_t stream, std::string_view caller) {
  Queue& queue = queue_of(stream, caller);
  if (queue.device() != current_device()) {
    fault("{} uses a stream of device {} while device {} is current", caller, queue.device(), current_device());
  }
  return queue;
}

Fence end_of(cudaStream_t stream, std::string_view caller) {
  Queue& queue = queue_of(stream, caller);
  refuse_if_captured(queue, caller);
  return queue.end();
}

void wait_for(Lock& lock, const Fence& fence) {
  while (const Obstacle obstacle = run_under_policy(fence)) {
    const uint64_t serial = streams().next_serial;
    if (streams().changed.wait_for(lock, settings().patience) == std::cv_status::timeout &&
        serial == streams().next_serial && run_under_policy(fence)) {
      fault("a wait on device {} would never end: {}", fence.queue->device(), *obstacle);
    }
  }
}

void wait_for_device(Lock& lock, int device) {
  std::vector<Fence> ends;
  for (const auto& queue : streams().queues) {
    if (queue->device() == device) ends.push_back(queue->end());
  }
  for (const Fence& end : ends) wait_for(lock, end);
}

void wake_waiters() { streams().changed.notify_all(); }

bool poll(const Fence& fence) {
  return fence.reached() || (fence.queue->is_polled_again(fence) && !run_under_policy(fence));
}

void free_after_queued_work(void* data) {
  free_device(data, streams().next_serial);
  settle();
}

}  // namespace ds::sim
