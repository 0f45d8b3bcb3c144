#include "data/text/punctuation.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "common/scripts.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

// Unicode files these under punctuation, but they are read aloud. The last is Tibetan's mark between syllables.
constexpr std::u32string_view kSpokenSigns = U"%‰‱\u066A％&＆@＠#＃§\u0F0B";
constexpr std::u32string_view kApostrophes = U"'’‘＇";
constexpr std::u32string_view kHyphens = U"-\u2010\u2011";
// Catalan's middle dot, Armenian's apostrophe and hyphen, and Hebrew's maqaf and gershayim.
constexpr std::u32string_view kOtherJoiners = U"·\u055A\u058A\u05BE\u05F4";
constexpr std::u32string_view kDigitSeparators = U".,:/\u066B\u066C";
// These part no word: the soft hyphen, marks of writing direction, and the Armenian signs that sit on a stressed vowel.
constexpr std::u32string_view kTraceless = U"\u00AD\u061C\u200E\u200F\uFEFF\u055B\u055C\u055E";
constexpr char32_t kGeresh = 0x05F3;

bool is_among(char32_t c, std::u32string_view set) { return set.find(c) != std::u32string_view::npos; }
bool is_hebrew(char32_t c) { return c >= 0x0591 && c <= 0x05F2; }
bool is_digit(char32_t c) { return kind_of(c) == CharacterKind::digit; }

bool is_in_spaced_word(char32_t c) {
  const CharacterKind kind = kind_of(c);
  const bool in_word = kind == CharacterKind::letter || kind == CharacterKind::mark || kind == CharacterKind::digit;
  return in_word && !is_unspaced(c);
}

// The usual spelling of a sign that stays between these neighbours, if it does.
std::optional<char32_t> kept_as(char32_t before, char32_t sign, char32_t after) {
  if (is_among(sign, kSpokenSigns)) return sign;
  if (is_digit(before) && is_digit(after) && is_among(sign, kDigitSeparators)) return sign;
  if (before == U' ' && sign == U'-' && is_digit(after)) return sign;
  if (is_hebrew(before) && (sign == kGeresh || (sign == U'"' && is_hebrew(after)))) return sign;
  if (!is_in_spaced_word(before) || !is_in_spaced_word(after)) return std::nullopt;
  if (is_among(sign, kApostrophes)) return U'\'';
  if (is_among(sign, kHyphens)) return U'-';
  if (is_among(sign, kOtherJoiners)) return sign;
  return std::nullopt;
}

}  // namespace

bool is_unspaced(char32_t c) {
  const bool is_tibetan = c >= 0x0F00 && c <= 0x0FFF;
  return !is_tibetan && is_of_unspaced_script(to_utf8(c));
}

std::u32string without_punctuation(std::u32string_view text, bool without_hyphens) {
  std::u32string padded = U" ";
  std::copy_if(text.begin(), text.end(), std::back_inserter(padded), [](auto c) { return !is_among(c, kTraceless); });
  padded += U' ';

  std::u32string result;
  bool gap = false;
  for (size_t at = 1; at + 1 < padded.size(); ++at) {
    const bool is_sign = kind_of(padded[at]) == CharacterKind::punctuation;
    const std::optional<char32_t> c = is_sign ? kept_as(padded[at - 1], padded[at], padded[at + 1]) : padded[at];
    if (!c || (without_hyphens && c == U'-' && padded[at - 1] != U' ')) {
      gap = !result.empty();
      continue;
    }
    if (gap && !is_unspaced(result.back()) && !is_unspaced(*c)) result += U' ';
    gap = false;
    result += *c;
  }
  return result;
}

}  // namespace ds::data
