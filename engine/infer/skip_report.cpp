#include "engine/infer/skip_report.h"

#include "common/strings.h"

namespace ds {

void SkipReport::add(const std::vector<data::Skipped>& rows) {
  if (rows.empty()) return;
  for (const data::Skipped& row : rows) {
    if (skipped_.insert(row).second) warn_((limit_.strict ? "cannot use " : "skipped ") + row.message());
  }
  const int64_t count = std::ssize(skipped_);
  if (limit_.strict)
    fail("{} cannot be used. Mend the manifest, or drop --strict to skip bad rows.", counted(count, "row"));
  if (count == rows_) fail("no row of {} can be used", role_);
  limit_.require_within(role_, count, rows_);
}

void SkipReport::add(const data::Batch& batch) {
  for (const std::string& warning : batch.warnings) {
    if (warnings_.insert(warning).second) warn_(warning);
  }
  add(batch.failed);
}

}  // namespace ds
