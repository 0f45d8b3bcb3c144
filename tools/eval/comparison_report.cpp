#include "tools/eval/comparison_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {

std::string draw_changes(const Comparison& comparison, const Analysis& analysis) {
  const std::vector<Change>& changes = comparison.changes();
  if (changes.empty()) return "";
  const size_t shown = std::min<size_t>(changes.size(), analysis.options().top);
  std::string text = shown < changes.size()
                         ? fmt::format("changed utterances: the top {} of {}\n", shown, changes.size())
                         : "changed utterances\n";
  for (const Change& change : std::span(changes).first(shown)) {
    text +=
        fmt::format("{}: {}, and the other has {}\n  ref:   {}\n  this:  {}\n  other: {}\n", printable(change.own->id),
                    counted(analysis.in_unit(change.own->errors).errors(), fmt::format("{} error", analysis.unit())),
                    analysis.in_unit(change.other->errors).errors(), printable(change.own->reference),
                    printable(change.own->hypothesis), printable(change.other->hypothesis));
  }
  return text + '\n';
}

std::string draw_comparison(const Comparison& comparison, const ErrorCounts& own, const std::string& name) {
  const std::optional<ConfidenceIntervals>& intervals = comparison.intervals();
  const auto line = [&](std::string_view unit, EditCounts ErrorCounts::*counts, double difference,
                        RateInterval ConfidenceIntervals::*which) {
    return fmt::format(
        "{:<24}{:>9.2f}%{:>9.2f}%{:>+12.2f}{}\n", unit, (own.*counts).percent(),
        (comparison.other_errors().*counts).percent(), difference,
        intervals ? fmt::format("   {:+.2f} to {:+.2f}", ((*intervals).*which).low, ((*intervals).*which).high) : "");
  };
  return fmt::format("\ncompared with {}\n{:<24}{:>10}{:>10}{:>12}{}\n", printable(name), "", "this", "other",
                     "difference", intervals ? "   95% interval" : "") +
         line("words", &ErrorCounts::words, comparison.wer_difference(), &ConfidenceIntervals::wer) +
         line("characters, no spaces", &ErrorCounts::characters, comparison.cer_difference(),
              &ConfidenceIntervals::cer) +
         fmt::format("{} changed: this is better on {}, worse on {}, and as good on {}\n\n",
                     counted(std::ssize(comparison.changes()), "utterance"), comparison.better(), comparison.worse(),
                     comparison.as_good());
}

Json comparison_as_json(const Comparison& comparison, const Analysis& analysis, const std::string& name) {
  Json all = {{"with", name},
              {"other", rates_as_json(comparison.other_errors())},
              {"difference", {{"wer", comparison.wer_difference()}, {"cer", comparison.cer_difference()}}},
              {"confidence_interval", intervals_as_json(comparison.intervals(), analysis)},
              {"better", comparison.better()},
              {"worse", comparison.worse()},
              {"as_good", comparison.as_good()},
              {"changed", Json::array()}};
  for (const Change& change : comparison.changes()) {
    all["changed"].push_back({{"id", change.own->id},
                              {"reference", change.own->reference},
                              {"hypothesis", change.own->hypothesis},
                              {"other_hypothesis", change.other->hypothesis},
                              {"errors", analysis.in_unit(change.own->errors).errors()},
                              {"other_errors", analysis.in_unit(change.other->errors).errors()}});
  }
  return all;
}

}  // namespace ds::cli
