#pragma once

#include <string>
#include <vector>

#include "common/options.h"

namespace ds::cli {

struct TuneLmOptions {
  bool wanted = false;
  std::string alpha_grid = "0:3:0.25", beta_grid = "-2:6:1";

  void describe(OptionList& list);
  // Throws UsageError if they cannot work with the other `given` options.
  void validate(const Settings& given) const;
  std::vector<double> alphas() const;
  std::vector<double> betas() const;
};

}  // namespace ds::cli
