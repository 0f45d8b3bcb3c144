#pragma once

#include <string>
#include <vector>

#include "tools/eval/options.h"
#include "tools/eval/skipped_rows.h"

namespace ds::cli {

struct Report {
  Evaluation evaluation;
  std::vector<SkippedRow> skipped;  // in none of the scores
  std::vector<std::string> sets;    // the test manifests, if a model was scored
  data::TextRules text;             // the form that the texts were compared in
};

// What each test manifest would have scored alone.
std::vector<Evaluation> evaluations_by_set(const Report& report);

std::string as_json(const Report& report, const Analysis& analysis, const EvalOptions& options);
// Its last line is the headline, whatever else is asked for.
std::string as_table(const Report& report, const Analysis& analysis, const EvalOptions& options);

}  // namespace ds::cli
