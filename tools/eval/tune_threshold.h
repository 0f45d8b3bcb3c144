// Finds the clustering threshold on a development set.
#pragma once

#include <span>
#include <vector>

#include "tools/eval/der_report.h"

namespace ds::cli {

// A fixed grid and the model's own value, in order.
std::vector<double> thresholds_around(double own);

// Each threshold has a report. Returns the option to use.
Settings print_best_threshold(std::span<const double> thresholds, std::span<const DerReport> reports, double own,
                              bool json);

}  // namespace ds::cli
