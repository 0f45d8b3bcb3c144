#include "data/batching/label_counts.h"

#include <algorithm>

#include "data/batching/screening.h"

namespace ds::data {

std::vector<int64_t> count_labels(const Corpus& corpus, const Labels& labels) {
  std::vector<int64_t> counts(labels.size());
  for (const Utterance& utterance : corpus) {
    std::vector<int> held = target_of(utterance, labels);
    std::sort(held.begin(), held.end());
    held.erase(std::unique(held.begin(), held.end()), held.end());
    for (const int id : held) ++counts[id];
  }
  if (labels.end() >= 0) counts[labels.end()] = corpus.size();
  return counts;
}

}  // namespace ds::data
