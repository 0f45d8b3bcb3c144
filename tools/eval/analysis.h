// Where a recogniser's errors are. The table, the JSON and the page all show this one analysis.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/options.h"
#include "engine/infer/evaluate.h"
#include "engine/metrics/bootstrap.h"

namespace ds::cli {

enum class Resampled { utterances, speakers };

struct AnalysisOptions {
  ErrorUnit unit = ErrorUnit::word;
  int top = 10;
  int resamples = 1000;
  Resampled resampled = Resampled::utterances;
  int64_t seed = 0;

  void describe(OptionList& list);
  RandomKey key() const { return RandomKey(seed) / "bootstrap"; }
};

// The counts of each thing that a resample draws whole.
struct ResampledUnits {
  ResampledUnits(const Evaluation& evaluation, Resampled resampled);

  std::vector<EditCounts> words, characters;
};

struct SpeakerScore {
  std::string_view name;  // empty for the utterances whose speaker is unknown
  int64_t utterances = 0;
  ErrorCounts errors;
};

struct Confusion {
  AlignedPair pair;
  int64_t count = 0;
};

// The commonest first.
struct Confusions {
  std::vector<Confusion> substitutions, deletions, insertions;
};

struct ConfidenceIntervals {
  RateInterval wer, cer;
};

// It refers to the evaluation.
class Analysis {
 public:
  Analysis(const Evaluation& evaluation, const AnalysisOptions& options);

  const AnalysisOptions& options() const { return options_; }
  // "word" or "character".
  std::string_view unit() const { return options_.unit == ErrorUnit::word ? "word" : "character"; }
  const EditCounts& in_unit(const ErrorCounts& errors) const {
    return options_.unit == ErrorUnit::word ? errors.words : errors.characters;
  }
  std::vector<AlignedPair> alignment(const ScoredUtterance& utterance) const {
    return align_texts(utterance.reference, utterance.hypothesis, options_.unit);
  }

  // The highest error rate first. Empty if no speaker is known.
  const std::vector<SpeakerScore>& speakers() const { return speakers_; }
  // Absent if they were turned off, or with fewer than two things to resample.
  const std::optional<ConfidenceIntervals>& intervals() const { return intervals_; }
  // "utterances" or "speakers".
  std::string_view resampled() const { return options_.resampled == Resampled::speakers ? "speakers" : "utterances"; }
  // Of the utterances that have errors, at most so many, the one with the most first.
  std::vector<const ScoredUtterance*> worst(int64_t most) const;
  // The top ones of each kind.
  Confusions confusions() const;

 private:
  std::vector<SpeakerScore> score_speakers() const;
  std::optional<ConfidenceIntervals> resample() const;

  const Evaluation& evaluation_;
  AnalysisOptions options_;
  std::vector<SpeakerScore> speakers_;
  std::optional<ConfidenceIntervals> intervals_;
};

}  // namespace ds::cli
