#include "tools/eval/tune_threshold.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "tools/cli/console.h"
#include "tools/eval/json.h"

namespace ds::cli {

std::vector<double> thresholds_around(double own) {
  std::set<double> thresholds = {own};
  for (int hundredths = 30; hundredths <= 110; hundredths += 2) thresholds.insert(hundredths / 100.0);
  return {thresholds.begin(), thresholds.end()};
}

Settings print_best_threshold(std::span<const double> thresholds, std::span<const DerReport> reports, double own,
                              bool json) {
  // A lone dip is chance, so a threshold is judged with its neighbours. A small set has many ties, and gives no reason
  // to move further than need be.
  const auto standing = [&](size_t i) {
    const double below = reports[i > 0 ? i - 1 : i].der(), above = reports[i + 1 < reports.size() ? i + 1 : i].der();
    return std::pair(below + reports[i].der() + above, std::abs(thresholds[i] - own));
  };
  size_t best = std::ranges::find(thresholds, own) - thresholds.begin();
  const double before = reports[best].der();
  for (size_t i = 0; i < thresholds.size(); ++i) {
    if (reports[i].der() < before && standing(i) < standing(best)) best = i;
  }
  const DerReport& report = reports[best];

  Json grid = Json::array();
  std::string table = "threshold       DER  speaker count right\n";
  for (size_t i = 0; i < thresholds.size(); ++i) {
    const double counted_right = reports[i].speaker_count_accuracy();
    grid.push_back(
        {{"threshold", thresholds[i]}, {"der", reports[i].der()}, {"speaker_count_accuracy", counted_right}});
    table += fmt::format("{:9.2f} {:8.2f}% {:19.1f}%{}\n", thresholds[i], reports[i].der(), counted_right,
                         i == best ? "  *" : "");
  }
  Settings tuned = {{"cluster-threshold", fmt::format("{}", thresholds[best])}};
  Json all = grid.at(best);
  all.update({{"options", tuned},
              {"der_before", before},
              {"complete", report.skipped.empty()},
              {"skipped", skipped_as_json(report.skipped)},
              {"grid", std::move(grid)}});
  print_result(json ? as_line(all)
                    : fmt::format("{}\nDER {:.2f}%, against {:.2f}% at {}; {}{}\nuse: --cluster-threshold {}\n", table,
                                  report.der(), before, own, report.rules(),
                                  incomplete_remark(report.skipped, std::ssize(report.recordings)), thresholds[best]));
  return tuned;
}

}  // namespace ds::cli
