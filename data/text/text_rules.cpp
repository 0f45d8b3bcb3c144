#include "data/text/text_rules.h"

#include <array>

#include "common/options.h"
#include "data/text/letter_case.h"
#include "data/text/number_words.h"
#include "data/text/punctuation.h"

namespace ds::data {

void TextRules::describe(OptionList& list) {
  list.group("Text");
  list.add_choice("unicode-form", form, {"nfc", "nfkc", "nfd", "nfkd"}, "The normal form of all transcripts");
  list.add_choice("text-case", letter_case, {"keep", "lower", "upper", "fold"},
                  "The case of all transcripts; fold is lower case with ss for sharp s and one sigma");
  list.add("turkish-i", turkish_i, "Keep dotted and dotless i apart in both cases, as Turkish and Azerbaijani do")
      .only_with("--text-case lower, upper or fold", [this] { return letter_case != TextCase::keep; });
  list.add("remove-punctuation", remove_punctuation, "Remove punctuation, but for what belongs to a word or a number");
  list.add("remove-hyphens", remove_hyphens, "Also part words at their hyphens")
      .only_with("--remove-punctuation", [this] { return remove_punctuation || !remove_hyphens; });
  list.add("spell-numbers", number_language, "Write numbers as words of this language, such as en or de");
}

void TextRules::validate() const {
  if (!number_language.empty()) require_number_words(number_language);
}

std::string TextRules::apply(std::string_view text) const {
  if (normalizer) return (*normalizer)(text);
  if (letter_case == TextCase::keep && !remove_punctuation && number_language.empty())
    return normalize_text(text, form);
  // The rules are written for composed letters, and must also see the capitals and stops that NFKC uncovers.
  const bool compatible = form == UnicodeForm::nfkc || form == UnicodeForm::nfkd;
  std::u32string characters = code_points(normalize_text(text, compatible ? UnicodeForm::nfkc : UnicodeForm::nfc));
  if (!number_language.empty()) characters = with_numbers_as_words(characters, number_language);
  if (remove_punctuation) characters = without_punctuation(characters, remove_hyphens);
  if (letter_case != TextCase::keep) characters = in_case(characters, letter_case, turkish_i);
  std::string result;
  for (const char32_t character : characters) result += to_utf8(character);
  return normalize_text(result, form);
}

std::string TextRules::summary() const {
  if (normalizer) return fmt::format("Whisper's {} normaliser", normalizer->name());
  constexpr std::array kForms = {"NFC", "NFKC", "NFD", "NFKD"};
  constexpr std::array kCases = {"case kept", "lower case", "upper case", "case folded"};
  return fmt::format("{}, {}{}, punctuation {}{}", kForms.at(static_cast<size_t>(form)),
                     kCases.at(static_cast<size_t>(letter_case)),
                     turkish_i && letter_case != TextCase::keep ? " with Turkish i" : "",
                     !remove_punctuation ? "kept"
                     : remove_hyphens    ? "removed with hyphens"
                                         : "removed",
                     number_language.empty() ? "" : fmt::format(", numbers spelt in {:.40}", number_language));
}

}  // namespace ds::data
