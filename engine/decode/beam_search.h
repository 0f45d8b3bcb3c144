#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "engine/decode/beam.h"
#include "engine/decode/proposer.h"
#include "engine/decode/scorer.h"

namespace ds {

struct WeightedScorer {
  std::unique_ptr<Scorer> scorer;
  double weight = 1;
};

// A symbol's score is the weighted sum over all of these.
struct Scorers {
  std::vector<WeightedScorer> reviewers;  // they see only what is proposed
  std::unique_ptr<Proposer> proposer;
  double proposer_weight = 1;
};

// Steps the beams, which are keyed by their utterances, together until all are over. Returns the utterances in
// which the proposer's scores were NaN.
std::set<int32_t> beam_search(std::map<int32_t, Beam>& beams, const Scorers& scorers, int32_t start_symbol);

}  // namespace ds
