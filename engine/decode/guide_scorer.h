#pragma once

#include <utility>
#include <vector>

#include "engine/decode/guide.h"
#include "engine/decode/scorer.h"

namespace ds {

// A language model and boosts in the label-synchronous searches. Its scores are weighted already, and may be above 0.
class GuideScorer final : public Scorer {
 public:
  GuideScorer(const DecodeOptions& options, int32_t end) : guide_(options), end_(end) {}

  void advance(std::span<const Extension> rows) override {
    std::vector<Guide::State> next;
    next.reserve(rows.size());
    for (const Extension& row : rows)
      next.push_back(rows_.empty() ? guide_.start() : guide_.after(rows_[row.parent], row.symbol));
    rows_ = std::move(next);
  }

  void score(int32_t row, std::span<const int32_t> symbols, std::span<double> log_probs) override {
    const Guide::State& state = rows_[row];
    for (size_t i = 0; i < symbols.size(); ++i)
      log_probs[i] = (symbols[i] == end_ ? guide_.at_end(state) : guide_.after(state, symbols[i]).score) - state.score;
  }

 private:
  Guide guide_;
  int32_t end_;
  std::vector<Guide::State> rows_;
};

}  // namespace ds
