#include "data/batching/windows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/strings.h"
#include "data/batching/plan_rules.h"

namespace ds::data {
namespace {

// About 25 MB of FLAC.
constexpr int64_t kRowsInRun = 128;
constexpr int64_t kUsualWindowRows = 8192, kLeastBatchesInWindow = 32;
// Of compressed blocks, which are held in memory.
constexpr double kWindowBlockBytes = 512 << 20;
constexpr int64_t kMostItems = UINT32_MAX;

struct Runs {
  std::vector<uint32_t> starts;
  int64_t largest_block = 0;

  static auto fields(auto& self) { return std::tie(self.starts, self.largest_block); }
};

// A run ends with its set, and is a whole block where there are blocks.
Runs runs_of(const Corpus& corpus) {
  constexpr Pass kPass{"finding runs"};
  return corpus.remembered(kPass, [&] {
    Runs runs;
    std::vector<uint32_t>& starts = runs.starts;
    Utterance last;
    int64_t bytes = 0;
    corpus.for_each(kPass.work, [&](int64_t index, const Utterance& row) {
      const auto block_of = [](const Utterance& u) {
        return u.member && u.member->is_in_block() ? std::optional(std::pair(u.audio, u.member->block)) : std::nullopt;
      };
      const bool is_full = !starts.empty() && !block_of(row) && index - starts.back() == kRowsInRun;
      if (starts.empty() || is_full || row.set != last.set || block_of(row) != block_of(last)) {
        starts.push_back(index);
        bytes = 0;
      }
      if (block_of(row)) runs.largest_block = std::max(runs.largest_block, bytes += row.member->bytes);
      last = row;
    });
    return runs;
  });
}

int64_t usual_window_rows(const Corpus& corpus, const CorpusSummary& summary, const BatchOptions& options) {
  const auto rows = static_cast<double>(corpus.size());
  if (summary.in_shards == 0 && corpus.size() <= kMostRowsInOneWindow) return kMostItems;
  const double seconds = static_cast<double>(summary.samples) / corpus.sample_rate();
  const double batch =
      options.batch_seconds > 0 ? options.batch_seconds * rows / std::max(seconds, 1.0) : options.batch_size;
  double window = std::max<double>(kUsualWindowRows, kLeastBatchesInWindow * batch);
  if (summary.bytes_in_blocks > 0)
    window =
        std::min(window, std::max(4 * batch, kWindowBlockBytes * rows / static_cast<double>(summary.bytes_in_blocks)));
  return std::llround(std::clamp<double>(window, 1, kMostItems));
}

}  // namespace

std::vector<double> uses_for_weights(const CorpusSummary& summary, std::span<const double> weights) {
  std::vector<double> uses(weights.size());
  double least = INFINITY;
  for (const auto& [number, set] : summary.sets) {
    uses[number] = weights[number] / static_cast<double>(set.utterances);
    least = std::min(least, uses[number]);
  }
  for (double& times : uses) times /= least;
  return uses;
}

Windows::Windows(const Corpus& corpus, const BatchOptions& options, std::optional<RandomKey> key,
                 std::span<const double> weights) {
  if (corpus.empty()) return;
  const CorpusSummary summary = corpus.summary();
  rows_ = options.shuffle_window > 0 ? std::min(options.shuffle_window, kMostItems)
                                     : usual_window_rows(corpus, summary, options);
  if (weights.empty() && rows_ >= corpus.size()) {
    items_ = corpus.size();
    strata_ = {{{0}, {static_cast<uint32_t>(items_)}, items_}};
    return;
  }

  const Runs all = runs_of(corpus);
  const std::vector<uint32_t>& starts = all.starts;
  largest_block_ = all.largest_block;
  const auto add_stratum = [&](int64_t first, int64_t count, double uses) {
    std::vector<std::pair<uint32_t, uint32_t>> runs;
    for (auto run = std::ranges::lower_bound(starts, first); run != starts.end() && *run < first + count; ++run)
      runs.emplace_back(*run, (run + 1 == starts.end() ? corpus.size() : run[1]) - *run);
    if (key) Random(*key / "runs" / first).shuffle(runs);
    const double items = uses * static_cast<double>(count);
    if (static_cast<double>(items_) + items > kMostItems)
      fail<UsageError>("these weights make an epoch of over {}, which is the limit", counted(kMostItems, "utterance"));
    Stratum& stratum = strata_.emplace_back(Stratum{.items = std::llround(items)});
    for (const auto& [start, length] : runs) {
      stratum.firsts.push_back(start);
      stratum.ends.push_back((stratum.ends.empty() ? 0 : stratum.ends.back()) + length);
    }
    items_ += stratum.items;
  };
  if (weights.empty()) {
    add_stratum(0, corpus.size(), 1);
  } else {
    const std::vector<double> uses = uses_for_weights(summary, weights);
    int64_t first = 0;
    for (const auto& [number, set] : summary.sets)
      add_stratum(std::exchange(first, first + set.utterances), set.utterances, uses[number]);
  }

  // Rounding may give a window one item more of a stratum for each stratum that there is.
  for (const Stratum& stratum : strata_) {
    if (stratum.items <= stratum.rows()) continue;
    const uint64_t room = std::max<int64_t>(stratum.rows() - std::ssize(strata_), 0);
    rows_ = std::clamp<int64_t>(static_cast<int64_t>(room * items_ / stratum.items), 1, rows_);
  }
  if (rule_of(options) == BatchRule::count && rows_ > options.batch_size && rows_ < items_)
    rows_ -= rows_ % options.batch_size;
}

// Each stratum takes its share of what the earlier ones have left, so the counts add up, and none ever falls.
std::vector<int64_t> Windows::items_before(int64_t window) const {
  std::vector<int64_t> counts;
  uint64_t left = std::min(window * rows_, items_), of = items_;
  for (const Stratum& stratum : strata_) {
    const uint64_t count = left * stratum.items / of;
    counts.push_back(static_cast<int64_t>(count));
    left -= count;
    of -= stratum.items;
  }
  return counts;
}

void Windows::Stratum::append(int64_t from, int64_t to, std::vector<int64_t>& indices) const {
  while (from < to) {
    const int64_t place = from % rows();
    const auto run = std::ranges::upper_bound(ends, place) - ends.begin();
    const int64_t first = firsts[run] + place - (run > 0 ? ends[run - 1] : 0);
    const int64_t count = std::min(ends[run] - place, to - from);
    for (int64_t i = 0; i < count; ++i) indices.push_back(first + i);
    from += count;
  }
}

std::vector<int64_t> Windows::operator[](int64_t window) const {
  const std::vector<int64_t> from = items_before(window), to = items_before(window + 1);
  std::vector<int64_t> indices;
  for (size_t i = 0; i < strata_.size(); ++i) strata_[i].append(from[i], to[i], indices);
  std::ranges::sort(indices);
  return indices;
}

}  // namespace ds::data
