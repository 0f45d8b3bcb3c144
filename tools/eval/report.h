#pragma once

#include <string>
#include <vector>

#include "engine/infer/evaluate.h"
#include "tools/eval/skipped_rows.h"

namespace ds::cli {

struct Report {
  Evaluation evaluation;
  std::vector<SkippedRow> skipped;  // in none of the scores
  std::vector<std::string> sets;    // the test manifests, if a model was scored
};

std::string as_json(const Report& report);
// With `verbose`, each utterance's texts come first.
std::string as_table(const Report& report, bool verbose);

}  // namespace ds::cli
