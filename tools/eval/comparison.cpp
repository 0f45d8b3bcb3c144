#include "tools/eval/comparison.h"

#include <algorithm>
#include <cstdlib>

namespace ds::cli {

Comparison::Comparison(const Evaluation& own, const Evaluation& other, const Analysis& analysis)
    : own_errors_(own.errors), other_errors_(other.errors) {
  for (size_t i = 0; i < own.utterances.size(); ++i) {
    const ScoredUtterance &mine = own.utterances[i], &theirs = other.utterances.at(i);
    if (mine.hypothesis == theirs.hypothesis) continue;
    changes_.push_back(
        {&mine, &theirs, analysis.in_unit(mine.errors).errors() - analysis.in_unit(theirs.errors).errors()});
  }
  std::stable_sort(changes_.begin(), changes_.end(),
                   [](const Change& a, const Change& b) { return std::abs(a.more_errors) > std::abs(b.more_errors); });
  if (!analysis.intervals()) return;
  const AnalysisOptions& options = analysis.options();
  const ResampledUnits mine(own, options.resampled), theirs(other, options.resampled);
  intervals_ = {paired_bootstrap_interval(mine.words, theirs.words, options.resamples, options.key()),
                paired_bootstrap_interval(mine.characters, theirs.characters, options.resamples, options.key())};
}

int64_t Comparison::better() const {
  return std::ranges::count_if(changes_, [](const Change& change) { return change.more_errors < 0; });
}

int64_t Comparison::worse() const {
  return std::ranges::count_if(changes_, [](const Change& change) { return change.more_errors > 0; });
}

}  // namespace ds::cli
