#include "tools/eval/json.h"

#include <nlohmann/json.hpp>

namespace ds::cli {

Json skipped_as_json(const std::vector<SkippedRow>& rows) {
  Json all = Json::array();
  for (const SkippedRow& row : rows)
    all.push_back({{"id", row.id}, {"reason", row.reason}, {"manifest", row.file}, {"line", row.line}});
  return all;
}

Json counts_as_json(const EditCounts& counts) {
  return {{"reference", counts.reference_length},
          {"errors", counts.errors()},
          {"substitutions", counts.substitutions},
          {"deletions", counts.deletions},
          {"insertions", counts.insertions}};
}

Json rates_as_json(const ErrorCounts& errors) {
  return {{"wer", errors.words.percent()},
          {"cer", errors.characters.percent()},
          {"words", counts_as_json(errors.words)},
          {"characters", counts_as_json(errors.characters)}};
}

Json intervals_as_json(const std::optional<ConfidenceIntervals>& intervals, const Analysis& analysis) {
  if (!intervals) return nullptr;
  return {{"level", 95},
          {"wer", {intervals->wer.low, intervals->wer.high}},
          {"cer", {intervals->cer.low, intervals->cer.high}},
          {"resampled", analysis.resampled()},
          {"resamples", analysis.options().resamples},
          {"seed", analysis.options().seed}};
}

std::string as_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace ds::cli
