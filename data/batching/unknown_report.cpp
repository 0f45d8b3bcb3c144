#include "data/batching/unknown_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/strings.h"
#include "data/batching/screening.h"

namespace ds::data {

std::string Remedies::advice() const {
  std::string text;
  if (!text_options.empty()) text += fmt::format("Give {}. ", text_options);
  const char* then = text_options.empty() ? "" : " also";
  if (for_digits)
    text += fmt::format(
        "For the digits{} give --spell-numbers LANG, such as en, which writes them as words, or --extend-labels, which "
        "makes them labels. ",
        then);
  if (for_others)
    text += fmt::format("For the other characters{} give --extend-labels, which makes them labels. ", then);
  return std::string(trim(text));
}

Remedies report_unknown_characters(const Corpus& corpus, const Labels& labels, std::string_view outcome,
                                   const Warn& warn) {
  if (labels.spec().units == Units::phones) {
    const Labels all = labels.with_phones_of(distinct_words(corpus));
    const auto missing = std::span(all.symbols()).subspan(labels.size());
    if (missing.empty()) return {};
    warn(fmt::format("the labels are phones, with spaces between them, and these are not among them: {:.300}",
                     fmt::format("{}", fmt::join(missing, " "))));
    return {.for_others = true};
  }
  std::vector<UnknownCharacter> left = unknown_characters(corpus, labels);
  for (const UnknownCharacter& character : left) warn(character.message().append(outcome));

  Remedies remedies;
  const auto suggest = [&](std::string_view option, const auto& mends) {
    const size_t mended = std::erase_if(left, [&](const UnknownCharacter& c) { return mends(c.code_point); });
    if (mended > 0) warn(fmt::format("{} would deal with {} of the characters that are not labels", option, mended));
    return mended > 0;
  };
  const auto suggest_rule = [&](std::string_view option, const auto& mends) {
    if (suggest(option, mends))
      remedies.text_options += fmt::format("{}{}", remedies.text_options.empty() ? "" : " ", option);
  };
  const auto spelt_under = [&labels](const TextRules& rules) {
    return [&labels, rules](char32_t c) { return labels.unknown_characters(rules.apply(to_utf8(c))).empty(); };
  };
  const TextRules& present = labels.spec().text;
  suggest_rule("--text-case upper",
               spelt_under({.form = present.form, .letter_case = TextCase::upper, .turkish_i = present.turkish_i}));
  suggest_rule("--text-case lower",
               spelt_under({.form = present.form, .letter_case = TextCase::lower, .turkish_i = present.turkish_i}));
  const auto is_hyphen = [](char32_t c) { return c == U'-'; };
  if (!present.remove_punctuation) {
    suggest_rule("--remove-punctuation", spelt_under({.form = present.form, .remove_punctuation = true}));
  } else if (!present.remove_hyphens) {
    suggest_rule("--remove-hyphens", is_hyphen);
  }
  remedies.for_digits = present.number_language.empty() &&
                        suggest("--spell-numbers LANG", [](char32_t c) { return kind_of(c) == CharacterKind::digit; });
  remedies.for_others = !left.empty();
  return remedies;
}

}  // namespace ds::data
