#include "data/batching/plan_rules.h"

#include <algorithm>
#include <numeric>

namespace ds::data {
namespace {

bool is_within(int64_t amount, int64_t limit) { return limit == 0 || amount <= limit; }

int64_t times_over(int64_t amount, int64_t limit) { return limit == 0 ? 0 : amount / limit; }

int64_t labels_of(const ItemSizes& sizes, int64_t item) { return sizes.labels.empty() ? 0 : sizes.labels[item]; }

void require_counts(const ItemSizes& sizes, const BatchOptions& options) {
  if (sizes.frames.size() != sizes.seconds.size())
    fail<UsageError>("this kind of data has no frame counts to batch by; use --batch-size alone, or --batch-seconds");
  const bool counts_labels = rule_of(options) == BatchRule::count_by_length
                                 ? options.maxlen_out > 0
                                 : rule_of(options) == BatchRule::frames && options.batch_frames_out > 0;
  if (counts_labels && sizes.labels.size() != sizes.seconds.size())
    fail<UsageError>("--maxlen-out and --batch-frames-out count a transcript's labels, and this data has none");
}

// How many items from the front of `rest` go together; at least one.
int64_t next_batch_size(std::span<const int64_t> rest, const ItemSizes& sizes, const BatchOptions& options) {
  const BatchRule rule = rule_of(options);
  if (rule == BatchRule::count_by_length) {
    const int64_t excess = std::max(times_over(sizes.frames[rest[0]], options.maxlen_in),
                                    times_over(labels_of(sizes, rest[0]), options.maxlen_out));
    return std::clamp<int64_t>(options.batch_size / (1 + excess), 1, std::ssize(rest));
  }
  int64_t size = 0, most_frames = 0, most_labels = 0;
  for (const int64_t item : rest) {
    const int64_t frames = sizes.frames[item], count = size + 1;
    most_frames = std::max(most_frames, frames);
    most_labels = std::max(most_labels, labels_of(sizes, item));
    // For bins, ESPnet takes the newest item's frames and not the most.
    const bool fits = rule == BatchRule::bins
                          ? count * (frames * sizes.feature_width + most_labels * sizes.classes) <= options.batch_bins
                          : is_within(count * most_frames, options.batch_frames_in) &&
                                is_within(count * most_labels, options.batch_frames_out) &&
                                is_within(count * (most_frames + most_labels), options.batch_frames_inout);
    if (!fits) break;
    size = count;
  }
  return std::max<int64_t>(size, 1);
}

}  // namespace

BatchRule rule_of(const BatchOptions& options) {
  if (options.batch_seconds > 0) return BatchRule::seconds;
  if (options.batch_bins > 0) return BatchRule::bins;
  if (options.batch_frames_in > 0 || options.batch_frames_out > 0 || options.batch_frames_inout > 0)
    return BatchRule::frames;
  return options.maxlen_in > 0 || options.maxlen_out > 0 ? BatchRule::count_by_length : BatchRule::count;
}

bool is_espnet_rule(BatchRule rule) { return rule != BatchRule::count && rule != BatchRule::seconds; }

Plan plan_as_espnet(const ItemSizes& sizes, const BatchOptions& options) {
  require_counts(sizes, options);
  // ESPnet cuts from the long end, unless some epoch is to go shortest first.
  const bool from_shortest = options.sorta_grad || !options.shuffle;
  std::vector<int64_t> order(sizes.frames.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return from_shortest ? sizes.frames[a] < sizes.frames[b] : sizes.frames[a] > sizes.frames[b];
  });

  Plan plan;
  for (std::span<const int64_t> rest = order; !rest.empty(); rest = rest.subspan(plan.back().size())) {
    std::vector<int64_t>& batch = plan.emplace_back(rest.begin(), rest.begin() + next_batch_size(rest, sizes, options));
    if (from_shortest) std::reverse(batch.begin(), batch.end());
  }
  if (!from_shortest) std::reverse(plan.begin(), plan.end());
  return plan;
}

}  // namespace ds::data
