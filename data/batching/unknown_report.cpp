#include "data/batching/unknown_report.h"

#include <algorithm>

#include "data/batching/screening.h"

namespace ds::data {
namespace {

void suggest_text_options(const std::vector<UnknownCharacter>& unknown, const Labels& labels, const Warn& warn) {
  const auto mended_by = [&](const TextRules& rules) {
    return std::count_if(unknown.begin(), unknown.end(), [&](const UnknownCharacter& character) {
      return labels.unknown_characters(rules.apply(to_utf8(character.code_point))).empty();
    });
  };
  const TextRules& present = labels.spec().text;
  const auto suggest = [&](std::string_view option, const auto& change) {
    TextRules rules = present;
    change(rules);
    if (const auto mended = mended_by(rules) - mended_by(present); mended > 0)
      warn(fmt::format("{} would deal with {} of the characters that are not labels", option, mended));
  };
  suggest("--text-case upper", [](TextRules& rules) { rules.letter_case = TextCase::upper; });
  suggest("--text-case lower", [](TextRules& rules) { rules.letter_case = TextCase::lower; });
  suggest("--remove-punctuation", [](TextRules& rules) { rules.remove_punctuation = true; });
}

}  // namespace

int64_t report_unknown_characters(const Corpus& corpus, const Labels& labels, std::string_view outcome,
                                  const Warn& warn) {
  const std::vector<UnknownCharacter> unknown = unknown_characters(corpus, labels);
  int64_t occurrences = 0;
  for (const UnknownCharacter& character : unknown) {
    warn(character.message().append(outcome));
    occurrences += character.count;
  }
  suggest_text_options(unknown, labels, warn);
  return occurrences;
}

}  // namespace ds::data
