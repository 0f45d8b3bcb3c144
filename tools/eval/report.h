#pragma once

#include <string>
#include <vector>

#include "tools/eval/comparison.h"
#include "tools/eval/cpwer_report.h"
#include "tools/eval/options.h"
#include "tools/eval/skipped_rows.h"

namespace ds::cli {

struct Report {
  Evaluation evaluation;
  std::vector<SkippedRow> skipped;          // in none of the scores
  std::vector<std::string> sets;            // the test manifests, if a model was scored
  data::TextRules text;                     // the form that the texts were compared in
  std::optional<Evaluation> other;          // of --compare-with, on the same utterances
  std::vector<PairedRecording> recordings;  // with --cpwer
};

// What each test manifest would have scored alone.
std::vector<Evaluation> evaluations_by_set(const Report& report);

// `comparison` may be null.
std::string as_json(const Report& report, const Analysis& analysis, const Comparison* comparison,
                    const EvalOptions& options);
// Its last line is the headline, whatever else is asked for.
std::string as_table(const Report& report, const Analysis& analysis, const Comparison* comparison,
                     const EvalOptions& options);

}  // namespace ds::cli
