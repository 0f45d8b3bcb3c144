// What the pages of --report share, whichever score they show. A page needs no other file, no network and no script.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/eval/options.h"
#include "tools/eval/skipped_rows.h"

namespace ds::cli {

// Of a table. A browser slows down beyond it, and the JSON has everything.
constexpr int64_t kMostRows = 1000;

struct PageParts {
  std::string rules;            // of the scoring, as text
  std::string facts, sections;  // HTML
  int64_t scored = 0;           // rows, beside those that were skipped
};

std::string framed_page(const PageParts& parts, const std::vector<SkippedRow>& skipped, const EvalOptions& options);

// A user's text as HTML, which does not change the direction of what stands around it.
std::string isolated(std::string_view text);
// Nothing if all are shown.
std::string remark_on_rest(int64_t shown, int64_t all);

}  // namespace ds::cli
