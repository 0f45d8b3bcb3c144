#pragma once

#include <string>
#include <vector>

#include "engine/infer/evaluate.h"
#include "tools/eval/skipped_rows.h"

namespace ds::cli {

struct Report {
  Evaluation evaluation;
  std::vector<SkippedRow> skipped;  // in none of the scores
};

std::string as_json(const Report& report);
// With `verbose`, each utterance's two texts come first.
std::string as_table(const Report& report, bool verbose);

}  // namespace ds::cli
