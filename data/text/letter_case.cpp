#include "data/text/letter_case.h"

#include <unicode/locid.h>
#include <unicode/stringoptions.h>
#include <unicode/unistr.h>

namespace ds::data {

std::u32string in_case(std::u32string_view text, TextCase wanted, bool turkish_i) {
  if (wanted == TextCase::keep) return std::u32string(text);
  static const icu::Locale kTurkish("tr");
  const icu::Locale& locale = turkish_i ? kTurkish : icu::Locale::getRoot();
  const uint32_t folding = turkish_i ? U_FOLD_CASE_EXCLUDE_SPECIAL_I : U_FOLD_CASE_DEFAULT;
  constexpr char16_t kUnknownSymbol[] = u"<unk>", kPlaceholder = 0xD800;  // half a character is in no text

  icu::UnicodeString letters;
  for (const char32_t character : text) letters.append(static_cast<UChar32>(character));
  if (wanted == TextCase::upper) {
    // Folding first spells out ẞ, as upper case does ß.
    letters.findAndReplace(kUnknownSymbol, kPlaceholder).foldCase(folding).toUpper(locale);
    letters.findAndReplace(kPlaceholder, kUnknownSymbol);
  } else {
    // Unicode's own lower case of İ is an i with a second dot, which no writer means.
    letters.findAndReplace(u'İ', u'i');
    wanted == TextCase::fold ? letters.foldCase(folding) : letters.toLower(locale);
  }
  std::u32string result;
  for (int32_t at = 0; at < letters.length(); at = letters.moveIndex32(at, 1))
    result += static_cast<char32_t>(letters.char32At(at));
  return result;
}

}  // namespace ds::data
