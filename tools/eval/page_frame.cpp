#include "tools/eval/page_frame.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "engine/report/html.h"

namespace ds::cli {
namespace {

constexpr std::string_view kErrorPage =
#include "error_page.html.inc"
    ;

std::string draw_skipped(const std::vector<SkippedRow>& skipped) {
  if (skipped.empty()) return "";
  const int64_t shown = std::min<int64_t>(std::ssize(skipped), kMostRows);
  std::string rows;
  for (const SkippedRow& row : std::span(skipped).first(shown)) {
    rows += fmt::format("<tr><th>{}</th><th>{} line {}</th><th>{}</th></tr>\n", isolated(row.id), isolated(row.file),
                        row.line, isolated(row.reason));
  }
  return fmt::format("<h2>Rows that were not scored</h2>\n<div class=\"card scrolls\"><table>\n{}</table></div>\n{}",
                     rows, remark_on_rest(shown, std::ssize(skipped)));
}

std::string listed_paths(const std::vector<std::string>& paths) {
  return report::escaped(fmt::format("{}", fmt::join(paths, ", ")));
}

}  // namespace

std::string framed_page(const PageParts& parts, const std::vector<SkippedRow>& skipped, const EvalOptions& options) {
  return report::fill_page(
      kErrorPage,
      {{"name", options.from_files() ? listed_paths(options.hypotheses) : report::escaped(options.model_path)},
       {"references", listed_paths(options.from_files() ? options.references : options.manifests)},
       {"incomplete", std::string(trim(incomplete_remark(skipped, parts.scored)))},
       {"rules", report::escaped(parts.rules)},
       {"facts", parts.facts},
       {"sections", draw_skipped(skipped) + parts.sections}});
}

std::string isolated(std::string_view text) { return fmt::format("<bdi>{}</bdi>", report::escaped(text)); }

std::string remark_on_rest(int64_t shown, int64_t all) {
  return shown < all
             ? fmt::format("<p class=\"note\">The first {} of {}. <code>--json</code> has all.</p>\n", shown, all)
             : "";
}

}  // namespace ds::cli
