#pragma once

#include <condition_variable>
#include <deque>
#include <dsengine/dsengine.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "tools/client/engine_options.h"
#include "tools/serve/metrics.h"
#include "tools/serve/options.h"

namespace ds::serve {

enum class Work { transcribe, diarize };

// One queue, and a thread for each device. A device that falls idle takes all that has gathered meanwhile, up to a
// batch, so a lone request never waits for company and batches grow with the load.
class Batcher {
 public:
  Batcher(const std::vector<cli::Replica>& replicas, const ServeOptions& options, Metrics& metrics);
  // No call of run() may be in progress.
  ~Batcher();

  // Waits for the result, and asks `is_abandoned` now and then. If that says so, there is no result.
  std::optional<dsengine::Transcript> run(Work work, const dsengine::Audio& audio,
                                          const std::function<bool()>& is_abandoned);

 private:
  struct Request;
  struct Worker;
  using Batch = std::vector<std::shared_ptr<Request>>;

  // Empty when it is time to stop.
  Batch take_batch();
  void serve(Worker& worker);

  size_t batch_size_;
  double batch_seconds_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::shared_ptr<Request>> queue_;
  size_t idle_workers_ = 0;
  bool stopping_ = false;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace ds::serve
