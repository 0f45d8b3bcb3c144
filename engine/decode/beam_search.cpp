#include "engine/decode/beam_search.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace ds {
namespace {

// Lists the extensions of one hypothesis after another, in the same memory.
class Extender {
 public:
  Extender(const Scorers& scorers, const SearchSymbols& symbols) : scorers_(scorers), vocabulary_(symbols) {}

  std::vector<Candidate> candidates(const Beam& beam, int32_t first_row) {
    std::vector<Candidate> found;
    for (int32_t slot = 0; slot < std::ssize(beam.live()); ++slot) {
      symbols_.resize(vocabulary_.count);
      std::iota(symbols_.begin(), symbols_.end(), 0);
      totals_.assign(symbols_.size(), beam.live()[slot].score);
      add_scores(scorers_.proposers, first_row + slot);
      if (!scorers_.proposers.empty() && !scorers_.reviewers.empty()) keep_favourites(beam.rules());
      add_scores(scorers_.reviewers, first_row + slot);
      for (size_t i = 0; i < symbols_.size(); ++i) {
        if (totals_[i] > kImpossible) found.push_back({slot, symbols_[i], totals_[i]});
      }
    }
    return found;
  }

 private:
  void add_scores(const std::vector<WeightedScorer>& scorers, int32_t row) {
    log_probs_.resize(symbols_.size());
    for (const WeightedScorer& part : scorers) {
      part.scorer->score(row, symbols_, log_probs_);
      for (size_t i = 0; i < symbols_.size(); ++i) totals_[i] += part.weight * log_probs_[i];
    }
  }

  // Half as many again as the beam holds. Where ends do not compete, the end is always among them and never the blank.
  void keep_favourites(const SearchRules& rules) {
    if (!rules.ends_compete) totals_[vocabulary_.blank] = kImpossible;
    const int32_t count = std::min(rules.width * 3 / 2, vocabulary_.count);
    std::partial_sort(symbols_.begin(), symbols_.begin() + count, symbols_.end(),
                      [this](int32_t a, int32_t b) { return std::tie(totals_[b], a) < std::tie(totals_[a], b); });
    symbols_.resize(count);
    if (!rules.ends_compete && std::find(symbols_.begin(), symbols_.end(), vocabulary_.end) == symbols_.end())
      symbols_.push_back(vocabulary_.end);
    std::vector<double> kept(symbols_.size());
    std::transform(symbols_.begin(), symbols_.end(), kept.begin(), [this](int32_t symbol) { return totals_[symbol]; });
    totals_.assign(kept.begin(), kept.end());
  }

  const Scorers& scorers_;
  SearchSymbols vocabulary_;
  std::vector<int32_t> symbols_;
  std::vector<double> totals_, log_probs_;
};

}  // namespace

void beam_search(std::map<int32_t, Beam>& beams, const Scorers& scorers, const SearchSymbols& symbols) {
  std::vector<Extension> rows;
  rows.reserve(beams.size());
  for (const auto& [utterance, beam] : beams) rows.push_back({utterance, symbols.start});
  Extender extender(scorers, symbols);
  while (!rows.empty()) {
    for (const WeightedScorer& part : scorers.proposers) part.scorer->advance(rows);
    for (const WeightedScorer& part : scorers.reviewers) part.scorer->advance(rows);
    rows.clear();
    int32_t first_row = 0;
    for (auto& [utterance, beam] : beams) {
      const auto live = static_cast<int32_t>(beam.live().size());
      if (live == 0) continue;
      for (const Candidate& survivor : beam.step(extender.candidates(beam, first_row)))
        rows.push_back({first_row + survivor.slot, survivor.symbol});
      first_row += live;
    }
  }
}

}  // namespace ds
