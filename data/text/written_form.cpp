#include "data/text/written_form.h"

#include <algorithm>

#include "data/text/letter_case.h"
#include "data/text/punctuation.h"

namespace ds::data {
namespace {

// Such as <unk>, </s> or [NOISE], whose letters say nothing of how words are written.
bool is_tag(std::u32string_view text) {
  return text.size() > 2 &&
         ((text.front() == U'<' && text.back() == U'>') || (text.front() == U'[' && text.back() == U']'));
}

std::u32string written_characters(const Labels& labels) {
  std::u32string all;
  for (int id = 0; id < labels.size(); ++id) {
    if (const std::u32string text = code_points(labels.decode({&id, 1})); !is_tag(text)) all += text;
  }
  return all;
}

// Not for a letter with no partner of its own, such as ß, which upper-case alphabets have too.
bool has_partner_in(TextCase other, char32_t letter) {
  const std::u32string partner = in_case({&letter, 1}, other, /*turkish_i=*/false);
  return partner.size() == 1 && partner[0] != letter;
}

bool parts_words(char32_t c) {
  const std::u32string between_letters = without_punctuation(std::u32string{U'a', c, U'a'});
  return kind_of(c) == CharacterKind::punctuation && between_letters == U"a a";
}

}  // namespace

TextRules written_form(const Labels& labels) {
  if (labels.spec().units == Units::phones) return labels.spec().text;  // case and marks tell phones apart
  const std::u32string written = written_characters(labels);
  const auto any = [&written](const auto& holds) { return std::any_of(written.begin(), written.end(), holds); };
  const bool has_upper = any([](char32_t c) { return has_partner_in(TextCase::lower, c); });
  const bool has_lower = any([](char32_t c) { return has_partner_in(TextCase::upper, c); });

  TextRules rules = labels.spec().text;
  if (rules.letter_case == TextCase::keep && has_upper != has_lower) {
    rules.letter_case = has_upper ? TextCase::upper : TextCase::lower;
    rules.turkish_i = written.find_first_of(U"İı") != std::u32string::npos;
  }
  rules.remove_punctuation = rules.remove_punctuation || !any(parts_words);
  rules.remove_hyphens =
      rules.remove_hyphens || (rules.remove_punctuation && written.find(U'-') == std::u32string::npos);
  return rules;
}

}  // namespace ds::data
