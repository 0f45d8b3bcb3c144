#include "data/corpus/skip_limit.h"

#include "common/strings.h"

namespace ds::data {

void SkipLimit::describe(OptionList& list) {
  list.add("strict", strict, "Stop at a bad row instead of skipping it");
  describe_share(list);
}

void SkipLimit::describe_share(OptionList& list) {
  list.add("max-skipped", most_share,
           fmt::format("Fail if more than this share of a set, and more than {} rows, cannot be used", kFewRows))
      .within(0, 1)
      .only_with("--no-strict", [this] { return !strict; });
}

void SkipLimit::describe_empty_text(OptionList& list) {
  list.add("allow-empty-text", allows_empty_text, "Rows with no transcript are meant: nothing is said in them");
}

bool SkipLimit::is_passed_by(int64_t unusable, int64_t rows) const {
  return unusable > kFewRows && static_cast<double>(unusable) / static_cast<double>(rows) > most_share;
}

void SkipLimit::require_within(std::string_view role, int64_t unusable, int64_t rows) const {
  if (!is_passed_by(unusable, rows)) return;
  fail("{} of the {} of {} cannot be used, which is more than {:g}%. Mend them, or raise --max-skipped.", unusable,
       counted(rows, "row"), role, 100 * most_share);
}

void SkipLimit::check_empty_texts(std::string_view role, const Corpus& corpus, const Warn& warn) const {
  const auto [empty, first] = corpus.summary().untranscribed;
  if (allows_empty_text || empty == 0) return;
  const std::string found = fmt::format("the transcript is empty in {} of the {} of {}, such as {}", empty,
                                        counted(corpus.rows(), "row"), role, corpus[first].where());
  if (is_passed_by(empty, corpus.rows()))
    fail("{}. Mend the manifest or, if nothing is said in those rows, give --allow-empty-text.", found);
  warn(found + "; that means that nothing is said there");
}

}  // namespace ds::data
