// What the two kinds of report share.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tools/eval/skipped_rows.h"

namespace ds::cli {

using Json = nlohmann::ordered_json;

Json skipped_as_json(const std::vector<SkippedRow>& rows);
std::string as_line(const Json& json);

}  // namespace ds::cli
