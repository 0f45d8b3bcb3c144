#include "engine/runner/deal.h"

#include <algorithm>
#include <numeric>

namespace ds {

std::vector<int> deal(std::span<const int64_t> costs, int hands) {
  std::vector<size_t> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return costs[a] > costs[b]; });

  std::vector<int64_t> loads(hands);
  std::vector<int> owners(costs.size());
  for (const size_t item : order) {
    const auto lightest = std::min_element(loads.begin(), loads.end());
    *lightest += std::max<int64_t>(costs[item], 1);
    owners[item] = static_cast<int>(lightest - loads.begin());
  }
  return owners;
}

std::vector<std::vector<int64_t>> deal_utterances(const data::Corpus& corpus, std::span<const int64_t> batch,
                                                  int hands) {
  std::vector<int64_t> costs;
  costs.reserve(batch.size());
  for (const int64_t index : batch) costs.push_back(corpus[index].samples);
  const std::vector<int> owners = deal(costs, hands);
  std::vector<std::vector<int64_t>> shares(hands);
  for (size_t i = 0; i < batch.size(); ++i) shares[owners[i]].push_back(batch[i]);
  return shares;
}

}  // namespace ds
