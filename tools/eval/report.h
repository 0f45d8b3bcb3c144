#pragma once

#include <string>
#include <vector>

#include "engine/infer/evaluate.h"

namespace ds::cli {

struct Report {
  struct Skip {
    std::string id, reason, file;
    int64_t line = 0;
  };

  Evaluation evaluation;
  std::vector<Skip> skipped;  // in none of the scores
};

std::string as_json(const Report& report);
// With `verbose`, each utterance's two texts come first.
std::string as_table(const Report& report, bool verbose);

}  // namespace ds::cli
