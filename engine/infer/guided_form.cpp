#include "engine/infer/guided_form.h"

#include <algorithm>

#include "data/text/letter_case.h"
#include "data/text/unicode.h"

namespace ds {
namespace {

bool is_clause_mark(char32_t c) {
  return data::kind_of(c) == data::CharacterKind::punctuation &&
         std::u32string_view(U"'’-#&@%").find(c) == std::u32string_view::npos;
}

}  // namespace

GuidedForm guided_form(const Model& model, std::span<const std::string> lm_words) {
  if (!model.writes_prose()) return {};
  constexpr double kHardlyAny = 0.02;
  double marked = 0, with_upper = 0, with_lower = 0;
  for (const std::string& word : lm_words) {
    if (!data::is_utf8(word) || word.starts_with('<')) continue;
    const std::u32string text = data::code_points(word);
    marked += std::ranges::any_of(text, is_clause_mark) ? 1 : 0;
    with_upper += data::in_case(text, data::TextCase::lower, /*turkish_i=*/false) != text ? 1 : 0;
    with_lower += data::in_case(text, data::TextCase::upper, /*turkish_i=*/false) != text ? 1 : 0;
  }
  const double few = kHardlyAny * static_cast<double>(lm_words.size());
  return {.ignores_marks = marked <= few, .ignores_case = !lm_words.empty() && std::min(with_upper, with_lower) <= few};
}

std::string in_guided_form(const std::string& text, GuidedForm form) {
  if (form == GuidedForm()) return text;
  std::u32string characters = data::code_points(text);
  if (form.ignores_case) characters = data::in_case(characters, data::TextCase::lower, /*turkish_i=*/false);
  std::string plain;
  for (const char32_t c : characters) plain += form.ignores_marks && is_clause_mark(c) ? " " : data::to_utf8(c);
  return plain;
}

}  // namespace ds
