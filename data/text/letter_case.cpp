#include "data/text/letter_case.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace ds::data {
namespace {

constexpr char32_t kCapitalDottedI = U'İ', kSmallDotlessI = U'ı';

char32_t simple_lower(char32_t c) { return static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(c))); }
char32_t simple_upper(char32_t c) { return static_cast<char32_t>(utf8proc_toupper(static_cast<utf8proc_int32_t>(c))); }

std::u32string case_folded(char32_t c) {
  std::array<utf8proc_int32_t, 4> parts{};  // a folding has at most three
  const utf8proc_ssize_t count =
      utf8proc_decompose_char(static_cast<utf8proc_int32_t>(c), parts.data(), parts.size(), UTF8PROC_CASEFOLD, nullptr);
  return {parts.begin(), parts.begin() + std::clamp<utf8proc_ssize_t>(count, 0, parts.size())};
}

// Whether the nearest character is a letter that has two cases. Marks, apostrophes and stops do not part a word.
template <class Iterator>
bool meets_cased_letter(Iterator first, Iterator last) {
  const auto nearest = std::find_if(first, last, [](char32_t c) {
    return kind_of(c) != CharacterKind::mark && std::u32string_view(U"'’.:").find(c) == std::u32string_view::npos;
  });
  return nearest != last && simple_lower(*nearest) != simple_upper(*nearest);
}

bool ends_word(std::u32string_view text, size_t at) {
  const std::u32string_view before = text.substr(0, at), after = text.substr(at + 1);
  return meets_cased_letter(before.rbegin(), before.rend()) && !meets_cased_letter(after.begin(), after.end());
}

// Unicode's own lower case of İ is an i with a second dot, which no writer means.
std::u32string lowered(std::u32string_view text, size_t at, TextCase wanted, bool turkish_i) {
  const char32_t c = text[at];
  if (c == kCapitalDottedI) return U"i";
  if (c == U'I' && turkish_i) return {kSmallDotlessI};
  if (wanted == TextCase::fold) return case_folded(c);
  return {c == U'Σ' && ends_word(text, at) ? U'ς' : simple_lower(c)};
}

// Folding spells out the letters that have no capital of their own, such as ß and ﬁ.
std::u32string raised(char32_t c, bool turkish_i) {
  if (c == U'i' && turkish_i) return {kCapitalDottedI};
  std::u32string parts = case_folded(c);
  std::transform(parts.begin(), parts.end(), parts.begin(), simple_upper);
  return parts;
}

}  // namespace

std::u32string in_case(std::u32string_view text, TextCase wanted, bool turkish_i) {
  constexpr std::u32string_view kUnknownSymbol = U"<unk>";
  if (wanted == TextCase::keep) return std::u32string(text);
  std::u32string result;
  result.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with(kUnknownSymbol)) {
      result += kUnknownSymbol;
      at += kUnknownSymbol.size() - 1;
    } else {
      result += wanted == TextCase::upper ? raised(text[at], turkish_i) : lowered(text, at, wanted, turkish_i);
    }
  }
  return result;
}

}  // namespace ds::data
