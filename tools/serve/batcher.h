#pragma once

#include <atomic>
#include <deque>
#include <dsengine/dsengine.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tools/client/engine_options.h"
#include "tools/serve/metrics.h"
#include "tools/serve/options.h"
#include "tools/serve/turns.h"

namespace ds::serve {

// Only equal work shares a batch.
struct Work {
  enum class Kind { transcribe, transcribe_without_speakers, diarize };

  Kind kind = Kind::transcribe;
  dsengine::Settings settings;

  bool operator==(const Work&) const = default;
};

struct Job {
  Work work;
  dsengine::Audio audio;
  std::function<bool()> is_abandoned;
  // If it is set, it may get the start of the text, a part at a time. It does not hold up the device.
  std::function<void(const std::string& more)> on_text;
};

// One device's work, which is done on the threads that ask for it. Whoever gets a turn takes along all short jobs that
// have gathered, so a lone one never waits for company and batches grow with the load.
class Batcher {
 public:
  Batcher(cli::Replica replica, const ServeOptions& options, Metrics& metrics);

  // Nothing if the job was abandoned.
  std::optional<dsengine::Transcript> run(const Job& job);

  // For live streams. A session, and all that is made from it, is made, used and destroyed in a turn.
  void in_turn(const std::function<void()>& action);
  dsengine::Session session_for(const Work& work, dsengine::SessionOptions callbacks = {}) const;

  // What it has yet to do, in seconds of audio.
  std::atomic<double> load = 0;

 private:
  struct Waiting;
  using Batch = std::vector<std::shared_ptr<Waiting>>;

  std::optional<dsengine::Transcript> run_in_batch(const Job& job);
  std::optional<dsengine::Transcript> run_by_piece(const Job& job);
  Batch gather_around(const std::shared_ptr<Waiting>& first);
  void serve(const Batch& batch, const std::function<void()>& now_and_then);

  cli::Replica replica_;
  dsengine::Session shared_;
  size_t batch_size_;
  double batch_seconds_;
  Metrics& metrics_;
  Turns turns_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Waiting>> queue_;
};

class Devices {
 public:
  Devices(const std::vector<cli::Replica>& replicas, const ServeOptions& options, Metrics& metrics);

  // The device with the least load, which has so many seconds more while the pointer lasts.
  std::shared_ptr<Batcher> book(double seconds);

 private:
  std::mutex mutex_;
  std::deque<Batcher> batchers_;
};

}  // namespace ds::serve
