#include "tools/eval/json.h"

#include <nlohmann/json.hpp>

namespace ds::cli {

Json skipped_as_json(const std::vector<SkippedRow>& rows) {
  Json all = Json::array();
  for (const SkippedRow& row : rows)
    all.push_back({{"id", row.id}, {"reason", row.reason}, {"manifest", row.file}, {"line", row.line}});
  return all;
}

std::string as_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace ds::cli
