#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/decode/beam.h"
#include "engine/decode/scorer.h"

namespace ds {

struct WeightedScorer {
  std::unique_ptr<Scorer> scorer;
  double weight = 1;
};

// A symbol's score is the weighted sum over all of these.
struct Scorers {
  // They score every symbol.
  std::vector<WeightedScorer> proposers;
  // They are dearer, and see only the proposers' favourites, if there are any proposers.
  std::vector<WeightedScorer> reviewers;
};

struct SearchSymbols {
  int32_t count = 0, blank = -1, start = -1, end = -1;
};

// Steps the beams, which are keyed by their utterances, together until all are over.
void beam_search(std::map<int32_t, Beam>& beams, const Scorers& scorers, const SearchSymbols& symbols);

}  // namespace ds
