#pragma once

#include <string>
#include <vector>

#include "engine/metrics/scores.h"

namespace ds {

// A model's scores on each validation set. The best model is chosen on all of them pooled.
struct Validation {
  struct Set {
    std::string name;
    Scores scores;
  };
  std::vector<Set> sets;

  Scores pooled() const;
  // The pooled headline. With several sets, a line for each follows.
  std::vector<std::string> summary() const;
};

}  // namespace ds
