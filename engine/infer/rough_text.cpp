#include "engine/infer/rough_text.h"

#include <algorithm>
#include <utility>

#include "common/strings.h"
#include "data/text/pattern.h"
#include "data/text/punctuation.h"
#include "data/text/text_rules.h"

namespace ds {
namespace {

bool is_spelling(char32_t c) {
  using enum data::CharacterKind;
  const data::CharacterKind kind = data::kind_of(c);
  return kind == letter || kind == digit || kind == mark;
}

// Of a text without spaces. A dash or an ellipsis parts words too.
std::vector<std::string> parts_of_run(std::string_view run) {
  constexpr std::u32string_view kParting = U"—–―…", kOpening = U"「『（《“‘(";
  std::vector<std::string> parts(1);
  bool has_letter = false, may_part = false;
  char32_t previous = 0;
  for (const char32_t c : data::code_points(run)) {
    const bool is_letter = is_spelling(c) && data::kind_of(c) != data::CharacterKind::mark;
    const bool opens = is_letter || kOpening.find(c) != std::u32string_view::npos;
    if (has_letter && opens && (may_part || (is_letter && data::is_unspaced(c)))) {
      parts.emplace_back();
      has_letter = false;
    }
    parts.back() += data::to_utf8(c);
    has_letter = has_letter || is_letter;
    if (is_letter) may_part = data::is_unspaced(c);
    if (kParting.find(c) != std::u32string_view::npos || (c == '-' && previous == '-')) may_part = true;
    previous = c;
  }
  return parts;
}

bool ends_a_sentence(std::string_view word) {
  // Initials and titles end in a point too.
  static const data::Pattern kEnd(R"([\p{Sentence_Terminal}…][^\p{L}\p{N}]{0,8}$)"),
      kShortened(R"(^\W?(?:\p{Lu}|Mrs?|Ms|Dr|St)\.$)");
  return kEnd.is_in(word) && !kShortened.is_in(word);
}

}  // namespace

void RoughText::add(std::string_view text, const std::string& speaker) {
  const auto place = static_cast<int32_t>(std::ranges::find(speakers, speaker) - speakers.begin());
  if (place == std::ssize(speakers)) speakers.push_back(speaker);
  size_t paragraph = words.size();
  std::string opening;  // signs that no word of the paragraph has come before
  for (const std::string_view written : split(text, '\n')) {
    const std::string line = data::normalize_text(written);
    if (line.empty() && words.size() > paragraph) {
      words.back().ends_sentence = true;
      paragraph = words.size();
    }
    if (line.empty()) opening.clear();
    for (const std::string_view run : split(line, ' ')) {
      bool joins = false;
      for (const std::string& part : parts_of_run(run)) {
        const bool opens_quote = part == "«" || part == "“" || part == "„" || part == "(" || part == "¿" || part == "¡";
        if (!bare_spelling(part).empty()) {
          words.push_back({std::exchange(opening, "") + part, place, joins, ends_a_sentence(part)});
        } else if (words.size() == paragraph || opens_quote) {
          opening += joins ? part : part + ' ';
        } else {
          words.back().text += joins ? part : ' ' + part;
          words.back().ends_sentence = words.back().ends_sentence || ends_a_sentence(part);
        }
        joins = true;
      }
    }
  }
}

std::string joined_text(std::span<const RoughWord> words) {
  std::string text;
  for (const RoughWord& word : words) text += text.empty() || word.joins_previous ? word.text : ' ' + word.text;
  return text;
}

std::string bare_spelling(std::string_view text) {
  const data::TextRules folding{.form = data::UnicodeForm::nfkc, .letter_case = data::TextCase::fold};
  std::string spelling;
  for (const char32_t c : data::code_points(folding.apply(text))) {
    if (is_spelling(c)) spelling += data::to_utf8(c);
  }
  return spelling;
}

}  // namespace ds
