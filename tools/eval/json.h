// What the two kinds of report share.
#pragma once

#include <nlohmann/json.hpp>

#include "tools/eval/skipped_rows.h"

namespace ds::cli {

using Json = nlohmann::ordered_json;

inline Json skipped_as_json(const std::vector<SkippedRow>& rows) {
  Json all = Json::array();
  for (const SkippedRow& row : rows)
    all.push_back({{"id", row.id}, {"reason", row.reason}, {"manifest", row.file}, {"line", row.line}});
  return all;
}

inline std::string as_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ds::cli
