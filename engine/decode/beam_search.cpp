#include "engine/decode/beam_search.h"

#include <cmath>

namespace ds {
namespace {

// Lists the extensions of one hypothesis after another, in the same memory.
class Extender {
 public:
  explicit Extender(const Scorers& scorers) : scorers_(scorers) {}

  std::vector<Candidate> candidates(int32_t utterance, const Beam& beam, int32_t first_row) {
    std::vector<Candidate> found;
    for (int32_t slot = 0; slot < std::ssize(beam.live()); ++slot) {
      score(first_row + slot, beam.live()[slot].score);
      if (proposed_.empty() || std::isnan(proposed_[0])) diverged_.insert(utterance);
      for (size_t i = 0; i < symbols_.size(); ++i) {
        if (totals_[i] > kImpossible) found.push_back({slot, symbols_[i], totals_[i], proposed_[i]});
      }
    }
    return found;
  }

  const std::set<int32_t>& diverged() const { return diverged_; }

 private:
  void score(int32_t row, double so_far) {
    scorers_.proposer->propose(row, symbols_, proposed_);
    totals_.resize(symbols_.size());
    reviewed_.resize(symbols_.size());
    for (size_t i = 0; i < symbols_.size(); ++i) totals_[i] = so_far + scorers_.proposer_weight * proposed_[i];
    for (const WeightedScorer& part : scorers_.reviewers) {
      part.scorer->score(row, symbols_, reviewed_);
      for (size_t i = 0; i < symbols_.size(); ++i) totals_[i] += part.weight * reviewed_[i];
    }
  }

  const Scorers& scorers_;
  std::vector<int32_t> symbols_;
  std::vector<float> proposed_;
  std::vector<double> reviewed_, totals_;
  std::set<int32_t> diverged_;
};

}  // namespace

std::set<int32_t> beam_search(std::map<int32_t, Beam>& beams, const Scorers& scorers, int32_t start_symbol) {
  std::vector<Extension> rows;
  rows.reserve(beams.size());
  for (const auto& [utterance, beam] : beams) rows.push_back({utterance, start_symbol});
  Extender extender(scorers);
  while (!rows.empty()) {
    // The proposer's rules may ask a reviewer.
    for (const WeightedScorer& part : scorers.reviewers) part.scorer->advance(rows);
    scorers.proposer->advance(rows);
    rows.clear();
    int32_t first_row = 0;
    for (auto& [utterance, beam] : beams) {
      const auto live = static_cast<int32_t>(beam.live().size());
      if (live == 0) continue;
      for (const Candidate& survivor : beam.step(extender.candidates(utterance, beam, first_row)))
        rows.push_back({first_row + survivor.slot, survivor.symbol});
      first_row += live;
    }
  }
  return extender.diverged();
}

}  // namespace ds
