#pragma once

#include <string>
#include <vector>

#include "common/strings.h"
#include "engine/infer/skip_report.h"

namespace ds::cli {

struct SkippedRow {
  std::string id, reason, file;
  int64_t line = 0;
};

inline std::vector<SkippedRow> skipped_rows(const SkipReport& skips) {
  std::vector<SkippedRow> rows;
  for (const auto& [utterance, reason] : skips.skipped())
    rows.push_back({std::string(utterance.id), reason, std::string(utterance.manifest), utterance.line});
  return rows;
}

// What follows a table's headline: nothing, unless rows were skipped.
inline std::string incomplete_remark(const std::vector<SkippedRow>& skipped, int64_t scored) {
  if (skipped.empty()) return "";
  return fmt::format("  INCOMPLETE: {} of {} skipped", skipped.size(), counted(scored + std::ssize(skipped), "row"));
}

}  // namespace ds::cli
