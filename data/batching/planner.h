#pragma once

#include <functional>

#include "data/batching/windows.h"

namespace ds::data {

// How large the items of a corpus are.
struct Measure {
  // For these indices. It is called from several threads.
  std::function<ItemSizes(std::span<const int64_t>)> sizes_of;
  RandomKey key{0};  // of all that they depend on, but for the corpus
};

// The batches of every epoch, a window at a time. It refers to the corpus, and threads may share it.
class Planner {
 public:
  // `key` decides the order; without one there is only by_length(). `weights` are those of Windows.
  Planner(const Corpus& corpus, Measure measure, const BatchOptions& options,
          std::optional<RandomKey> key = std::nullopt, std::span<const double> weights = {});

  const Corpus& corpus() const { return corpus_; }
  int64_t windows() const { return windows_.size(); }

  // These are of every epoch.
  int64_t batches() const { return survey_.batches; }
  int64_t batches_in(int64_t window) const { return survey_.batches_in[window]; }
  double seconds() const { return survey_.seconds; }
  // No batch holds more audio than this one. There must be an item.
  const std::vector<int64_t>& largest_batch() const { return survey_.largest; }
  int64_t window_of_largest_batch() const { return survey_.window_of_largest; }
  // About what the unpacked blocks of shards take while an epoch is read.
  int64_t most_block_bytes() const;

  // Shortest first, for evaluation.
  Plan by_length(int64_t window) const;
  // The windows in the order of their use.
  std::vector<int64_t> order(int epoch) const;
  // `place` is the window's in that order.
  Plan plan(int epoch, int64_t window, int64_t place) const;

 private:
  struct Survey {
    std::vector<int64_t> batches_in, largest;
    int64_t batches = 0, window_of_largest = 0;
    double seconds = 0;

    static auto fields(auto& s) { return std::tie(s.batches_in, s.largest, s.batches, s.window_of_largest, s.seconds); }
  };

  Survey survey(std::string_view work) const;
  // make(sizes), with the corpus's indices in place of the window's.
  Plan planned(int64_t window, const std::function<Plan(const ItemSizes&)>& make) const;

  const Corpus& corpus_;
  Measure measure_;
  BatchOptions options_;
  RandomKey key_;
  Windows windows_;
  std::optional<ItemSizes> of_only_window_;
  Survey survey_;
};

}  // namespace ds::data
