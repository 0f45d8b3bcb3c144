#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "common/options.h"
#include "data/batching/batch.h"
#include "data/batching/plan.h"

namespace ds::data {

struct LoaderOptions {
  int num_workers = 2;

  void describe(OptionList& options);
};

// Loads the batches of a plan on background threads, at most num_workers + 1 ahead of the caller.
class Loader {
 public:
  Loader(LoadBatch load, Plan plan, const LoaderOptions& options);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  // Waits only for the batches that are being loaded.
  ~Loader();

  // One batch for each entry of the plan, in order, and then nothing. A bad utterance goes to Batch::failed; any other
  // failure of a worker is thrown here.
  std::optional<Batch> next();

 private:
  void work();
  void stop();

  const LoadBatch load_;
  const Plan plan_;
  const size_t lookahead_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::future<Batch>> started_;  // the batches from taken_ on
  size_t taken_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace ds::data
