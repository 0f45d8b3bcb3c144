#include "data/batching/planner.h"

#include <numeric>

#include "data/shards/blocks.h"

namespace ds::data {

Planner::Planner(const Corpus& corpus, Measure measure, const BatchOptions& options, std::optional<RandomKey> key,
                 std::span<const double> weights)
    : corpus_(corpus),
      measure_(std::move(measure)),
      options_(options),
      key_(key.value_or(RandomKey(0))),
      windows_(corpus, options, options.shuffle ? key : std::nullopt, weights) {
  constexpr std::string_view kWork = "planning batches";
  if (windows() == 1) of_only_window_ = measure_.sizes_of(windows_[0]);
  const RandomKey all =
      key_ / measure_.key.bits() / packed(settings_of(options)) / packed(std::vector(weights.begin(), weights.end()));
  survey_ = windows() > 1 ? corpus.remembered({kWork, all}, [&] { return survey(kWork); }) : survey(kWork);
}

Plan Planner::planned(int64_t window, const std::function<Plan(const ItemSizes&)>& make) const {
  const std::vector<int64_t> indices = windows_[window];
  Plan plan = of_only_window_ ? make(*of_only_window_) : make(measure_.sizes_of(indices));
  for (std::vector<int64_t>& batch : plan) {
    for (int64_t& item : batch) item = indices[item];
  }
  return plan;
}

Planner::Survey Planner::survey(std::string_view work) const {
  struct Findings {
    std::vector<int64_t> largest;
    double seconds = 0, seconds_of_largest = 0;
  };
  Survey all{.batches_in = std::vector<int64_t>(windows())};
  std::vector<Findings> of_window(windows());
  const auto look_at = [&](int64_t window) {
    Findings& found = of_window[window];
    const auto only_largest = [&](const ItemSizes& sizes) {
      const Plan sorted = plan_by_length(sizes, options_);
      all.batches_in[window] = std::ssize(sorted);
      found.seconds = std::accumulate(sizes.seconds.begin(), sizes.seconds.end(), 0.0);
      const std::vector<int64_t> largest = data::largest_batch(sorted, sizes, options_);
      for (const int64_t item : largest) found.seconds_of_largest += sizes.seconds[item];
      return Plan{largest};
    };
    found.largest = planned(window, only_largest).front();
  };
  double most_seconds = -1;
  corpus_.in_parallel(work, windows(), look_at, [&](int64_t window) {
    Findings found = std::move(of_window[window]);
    all.batches += all.batches_in[window];
    all.seconds += found.seconds;
    if (found.seconds_of_largest <= most_seconds) return;
    most_seconds = found.seconds_of_largest;
    all.largest = std::move(found.largest);
    all.window_of_largest = window;
  });
  return all;
}

int64_t Planner::most_block_bytes() const {
  const int64_t all = corpus_.summary().bytes_in_blocks;
  // This window and the next, the blocks that they have a part of, and the spare ones.
  return all == 0 ? 0 : std::min(all, 2 * (all / windows() + 2 * windows_.largest_block()) + kSpareBlockBytes);
}

Plan Planner::by_length(int64_t window) const {
  return planned(window, [this](const ItemSizes& sizes) { return plan_by_length(sizes, options_); });
}

std::vector<int64_t> Planner::order(int epoch) const {
  std::vector<int64_t> all(windows());
  std::iota(all.begin(), all.end(), 0);
  if (options_.shuffle) Random(key_ / "windows" / epoch).shuffle(all);
  return all;
}

Plan Planner::plan(int epoch, int64_t window, int64_t place) const {
  // A long first epoch would otherwise go from short to long again and again.
  const bool may_go_shortest_first = place == 0;
  return planned(window, [&](const ItemSizes& sizes) {
    return windows() == 1 ? plan_epoch(sizes, options_, key_, epoch)
                          : plan_epoch(sizes, options_, key_ / window / epoch, may_go_shortest_first ? epoch : 1);
  });
}

}  // namespace ds::data
