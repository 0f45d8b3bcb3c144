// What the reports share.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tools/eval/analysis.h"
#include "tools/eval/skipped_rows.h"

namespace ds::cli {

using Json = nlohmann::ordered_json;

Json skipped_as_json(const std::vector<SkippedRow>& rows);
Json counts_as_json(const EditCounts& counts);
Json rates_as_json(const ErrorCounts& errors);
// Null if there are none.
Json intervals_as_json(const std::optional<ConfidenceIntervals>& intervals, const Analysis& analysis);
std::string as_line(const Json& json);

}  // namespace ds::cli
