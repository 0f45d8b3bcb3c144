#include "data/batching/label_counts.h"

#include <algorithm>

#include "data/batching/screening.h"

namespace ds::data {
namespace {

struct LabelTally {
  std::vector<int64_t> counts;

  void add(const LabelTally& later) {
    counts.resize(later.counts.size());
    std::ranges::transform(counts, later.counts, counts.begin(), std::plus());
  }
  static auto fields(auto& self) { return std::tie(self.counts); }
};

}  // namespace

std::vector<int64_t> count_labels(const Corpus& corpus, const Labels& labels) {
  const auto add = [&](LabelTally& tally, int64_t /*index*/, const Utterance& utterance) {
    std::vector<int> held = target_of(utterance, labels);
    std::sort(held.begin(), held.end());
    held.erase(std::unique(held.begin(), held.end()), held.end());
    tally.counts.resize(labels.size());
    for (const int id : held) ++tally.counts[id];
  };
  std::vector<int64_t> counts = corpus.tally<LabelTally>({"counting labels", labels.key()}, add).counts;
  counts.resize(labels.size());
  if (labels.end() >= 0) counts[labels.end()] = corpus.size();
  return counts;
}

}  // namespace ds::data
