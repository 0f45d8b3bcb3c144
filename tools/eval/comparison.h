// Two systems on the same utterances. The table, the JSON and the page all show this one comparison.
#pragma once

#include <optional>
#include <vector>

#include "tools/eval/analysis.h"

namespace ds::cli {

// An utterance that the two heard differently.
struct Change {
  const ScoredUtterance *own, *other;
  int64_t more_errors;  // of `own`, in the unit of the analysis
};

// Every difference is the first system's less the other's. It refers to both evaluations, which must have the same
// utterances in the same order.
class Comparison {
 public:
  Comparison(const Evaluation& own, const Evaluation& other, const Analysis& analysis);

  const ErrorCounts& other_errors() const { return other_errors_; }
  // In points.
  double wer_difference() const { return own_errors_.words.percent() - other_errors_.words.percent(); }
  double cer_difference() const { return own_errors_.characters.percent() - other_errors_.characters.percent(); }
  // Of those. Absent whenever the analysis has none.
  const std::optional<ConfidenceIntervals>& intervals() const { return intervals_; }

  // The largest first, whichever way it goes.
  const std::vector<Change>& changes() const { return changes_; }
  int64_t better() const;
  int64_t worse() const;
  int64_t as_good() const { return std::ssize(changes_) - better() - worse(); }

 private:
  ErrorCounts own_errors_, other_errors_;
  std::optional<ConfidenceIntervals> intervals_;
  std::vector<Change> changes_;
};

}  // namespace ds::cli
