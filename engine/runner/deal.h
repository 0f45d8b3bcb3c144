#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/corpus/corpus.h"

namespace ds {

// The hand that each item goes to: costliest first, each to the hand that holds least so far. No two hands then differ
// by more than one item's cost. Hands are left empty only when there are more of them than items.
std::vector<int> deal(std::span<const int64_t> costs, int hands);

// Whole utterances, dealt by duration. Each hand keeps the batch's order.
std::vector<std::vector<int64_t>> deal_utterances(const data::Corpus& corpus, std::span<const int64_t> batch,
                                                  int hands);

}  // namespace ds
