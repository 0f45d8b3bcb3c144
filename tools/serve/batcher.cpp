#include "tools/serve/batcher.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <span>

namespace ds::serve {

using dsengine::Transcript;

struct Batcher::Request {
  Request(Work kind, dsengine::Audio recording) : work(kind), audio(std::move(recording)) {}

  Work work;
  dsengine::Audio audio;
  std::promise<Transcript> result;
  std::atomic<bool> abandoned = false;
};

struct Batcher::Worker {
  explicit Worker(const cli::Replica& replica) : session(replica.model, cancellable(replica.session)) {}

  dsengine::SessionOptions cancellable(dsengine::SessionOptions options) {
    options.progress = [this](double) {
      return std::any_of(running.begin(), running.end(), [](const auto& request) { return !request->abandoned; });
    };
    return options;
  }

  // False if it failed as a whole and has several requests, which then have no result.
  bool attempt(std::span<const std::shared_ptr<Request>> requests) {
    running = requests;
    std::vector<Transcript> results;
    try {
      std::vector<dsengine::Audio> audio;
      for (const auto& request : requests) audio.push_back(request->audio);
      results = requests[0]->work == Work::diarize ? session.diarize(audio) : session.transcribe(audio);
    } catch (const std::exception&) {
      if (requests.size() > 1) return false;
      requests[0]->result.set_exception(std::current_exception());
    }
    for (size_t i = 0; i < results.size(); ++i) requests[i]->result.set_value(std::move(results[i]));
    return true;
  }

  std::span<const std::shared_ptr<Request>> running;
  dsengine::Session session;
  std::thread thread;
};

Batcher::Batcher(const std::vector<cli::Replica>& replicas, const ServeOptions& options, Metrics& metrics)
    : batch_size_(options.batch_size), batch_seconds_(options.batch_seconds), metrics_(metrics) {
  workers_.reserve(replicas.size());
  for (const cli::Replica& replica : replicas) workers_.push_back(std::make_unique<Worker>(replica));
  for (const auto& worker : workers_) worker->thread = std::thread([this, &self = *worker] { serve(self); });
}

Batcher::~Batcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  arrived_.notify_all();
  for (const auto& worker : workers_) worker->thread.join();
}

std::optional<Transcript> Batcher::run(Work work, const dsengine::Audio& audio,
                                       const std::function<bool()>& is_abandoned) {
  const auto request = std::make_shared<Request>(work, audio);
  std::future<Transcript> result = request->result.get_future();
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(request);
  }
  arrived_.notify_one();
  while (result.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (!is_abandoned()) continue;
    request->abandoned = true;
    const std::lock_guard lock(mutex_);
    std::erase(queue_, request);
    return std::nullopt;
  }
  return result.get();
}

auto Batcher::take_batch() -> Batch {
  std::unique_lock lock(mutex_);
  ++idle_workers_;
  arrived_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
  const size_t share = std::min(batch_size_, (queue_.size() + idle_workers_ - 1) / idle_workers_);
  --idle_workers_;

  // The oldest always goes, so none can starve.
  Batch batch;
  double seconds = 0;
  for (auto next = queue_.begin(); next != queue_.end() && batch.size() < share;) {
    const double with_it = seconds + (*next)->audio.seconds();
    if (batch.empty() || ((*next)->work == batch[0]->work && with_it <= batch_seconds_)) {
      seconds = with_it;
      batch.push_back(std::move(*next));
      next = queue_.erase(next);
    } else {
      ++next;
    }
  }
  if (!queue_.empty()) arrived_.notify_one();
  if (!batch.empty()) metrics_.count_batch(batch.size(), seconds);
  return batch;
}

void Batcher::serve(Worker& worker) {
  while (true) {
    const Batch batch = take_batch();
    if (batch.empty()) return;
    if (worker.attempt(batch)) continue;
    // Memory that is too small for all may do for each, and one's failure must not be its batch-mates'.
    for (const auto& request : batch) worker.attempt({&request, 1});
  }
}

}  // namespace ds::serve
