#pragma once

#include <map>
#include <vector>

#include "engine/decode/hypothesis.h"
#include "engine/decode/search_rules.h"

namespace ds {

// A live hypothesis with one more symbol, and the score of the whole.
struct Candidate {
  int32_t slot, symbol;
  double score;
  float log_prob = 0;  // of the symbol, in the decoder
};

// One utterance's live and finished hypotheses.
class Beam {
 public:
  Beam(const SearchRules& rules, int32_t end, CountWords count_words);

  // Empty once the search is over.
  const std::vector<Hypothesis>& live() const { return live_; }
  // Takes a step, given the possible extensions. Returns those that are now live, in order.
  std::vector<Candidate> step(std::vector<Candidate> candidates);
  // At most `rules.nbest`, the best first.
  const std::vector<Hypothesis>& finished() const { return finished_; }

 private:
  Hypothesis extended(const Candidate& candidate) const;
  void keep_best(std::vector<Candidate>& candidates) const;
  void choose_with_ends(std::vector<Candidate>& candidates);
  void choose_apart_from_ends(std::vector<Candidate>& candidates);
  void cut_off(const Candidate& candidate);
  void finish(Hypothesis hypothesis);
  bool end_detected() const;
  bool could_enter_nbest(double score) const;
  bool at_limit() const { return steps_ >= rules_.max_steps; }

  SearchRules rules_;
  int32_t end_;
  CountWords count_words_;
  int32_t steps_ = 0;
  std::vector<Hypothesis> live_, finished_;
  // For the end test: the best score of each number of symbols, and of all, before any division by the length.
  std::map<int32_t, double> best_of_length_;
  double best_;
};

}  // namespace ds
