#include "engine/infer/skip_report.h"

#include "common/strings.h"

namespace ds {

void SkipReport::add(const std::vector<data::Skipped>& rows) {
  for (const data::Skipped& row : rows) {
    if (skipped_.insert(row).second) warn_((strict_ ? "cannot use " : "skipped ") + row.message());
  }
  if (strict_ && !skipped_.empty()) {
    fail("{} cannot be used. Mend the manifest, or drop --strict to skip bad rows.",
         counted(std::ssize(skipped_), "row"));
  }
}

void SkipReport::add(const data::Batch& batch) {
  for (const std::string& warning : batch.warnings) {
    if (warnings_.insert(warning).second) warn_(warning);
  }
  add(batch.failed);
}

}  // namespace ds
