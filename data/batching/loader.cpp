#include "data/batching/loader.h"

#include <algorithm>

namespace ds::data {

void LoaderOptions::describe(OptionList& options) {
  options.group("Batches");
  options.add("num-workers", num_workers, "Threads that load audio ahead of its use; 0 loads it when it is needed")
      .within(0, 256);
}

Loader::Loader(LoadBatch load, Plan plan, const LoaderOptions& options)
    : load_(std::move(load)), plan_(std::move(plan)), lookahead_(options.num_workers + 1) {
  const size_t count = std::min<size_t>(options.num_workers, plan_.size());
  try {
    while (workers_.size() < count) workers_.emplace_back([this] { work(); });
  } catch (...) {
    stop();
    throw;
  }
}

Loader::~Loader() { stop(); }

void Loader::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Loader::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || started_.size() < lookahead_; });
    const size_t index = taken_ + started_.size();
    if (stopping_ || index == plan_.size()) return;
    std::packaged_task<Batch()> load([this, index] { return load_(plan_[index]); });
    started_.push_back(load.get_future());
    lock.unlock();
    changed_.notify_all();
    load();
  }
}

std::optional<Batch> Loader::next() {
  if (taken_ == plan_.size()) return std::nullopt;
  if (workers_.empty()) return load_(plan_[taken_++]);

  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !started_.empty(); });
  std::future<Batch> batch = std::move(started_.front());
  started_.pop_front();
  ++taken_;
  lock.unlock();
  changed_.notify_all();
  return batch.get();
}

}  // namespace ds::data
