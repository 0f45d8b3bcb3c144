#include "data/text/number_words.h"

#include <unicode/unum.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "common/error.h"
#include "common/strings.h"
#include "data/text/letter_case.h"
#include "data/text/punctuation.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

// No digit or numeral of ICU's lies beyond 16 bits, so a UChar is a code point here.
class NumberFormat {
 public:
  NumberFormat(UNumberFormatStyle style, const std::string& language, std::u16string_view rule_set = {})
      : format_(unum_open(style, nullptr, 0, language.c_str(), nullptr, &status_), &unum_close) {
    if (rule_set.empty() || !exists()) return;
    unum_setTextAttribute(format_.get(), UNUM_DEFAULT_RULESET, rule_set.data(), static_cast<int32_t>(rule_set.size()),
                          &status_);
  }

  bool exists() const { return U_SUCCESS(status_) != 0; }

  // For a language that it lacks, ICU takes the machine's.
  bool is_of(std::string_view language) const {
    const auto code_of = [](std::string_view tag) { return ascii_lower(tag.substr(0, tag.find_first_of("-_@"))); };
    UErrorCode status = status_;
    const char* actual = exists() ? unum_getLocaleByType(format_.get(), ULOC_ACTUAL_LOCALE, &status) : nullptr;
    return actual != nullptr && code_of(actual) == code_of(language);
  }

  std::u32string operator()(double number) const {
    std::array<UChar, 1024> text{};
    UErrorCode status = U_ZERO_ERROR;
    const int32_t length = unum_formatDouble(format_.get(), number, text.data(), text.size(), nullptr, &status);
    if (U_FAILURE(status) != 0) fail("ICU cannot write the number {}", number);
    return {text.begin(), text.begin() + length};
  }

  // Nothing unless all of the text is one number.
  std::optional<double> parse(std::u32string_view digits) const {
    const std::u16string text(digits.begin(), digits.end());
    UErrorCode status = U_ZERO_ERROR;
    int32_t end = 0;
    const double number =
        unum_parseDouble(format_.get(), text.data(), static_cast<int32_t>(text.size()), &end, &status);
    return U_SUCCESS(status) != 0 && end == std::ssize(text) ? std::optional(number) : std::nullopt;
  }

 private:
  UErrorCode status_ = U_ZERO_ERROR;
  std::unique_ptr<UNumberFormat, void (*)(UNumberFormat*)> format_;
};

bool is_a_digit(char32_t c) { return kind_of(c) == CharacterKind::digit; }
bool is_word_letter(char32_t c) { return kind_of(c) == CharacterKind::letter && !is_unspaced(c); }

// Whether that sign starts what follows, as in "(-4" or " .5", and does not end or join a word.
bool ends_in_lone(std::u32string_view text, char32_t sign) {
  return text.ends_with(sign) &&
         (text.size() == 1 || std::u32string_view(U" ([").find(text[text.size() - 2]) != std::u32string_view::npos);
}

// Hyphens inside a number's name are a matter of spelling, and few models have them.
std::u32string as_plain_words(std::u32string name) {
  std::erase(name, U'\u00AD');
  std::replace(name.begin(), name.end(), U'-', U' ');
  return name;
}

class NumberSpeller {
 public:
  explicit NumberSpeller(const std::string& language)
      : digits_(UNUM_DECIMAL, language),
        words_(UNUM_SPELLOUT, language),
        ordinal_digits_(UNUM_ORDINAL, language),
        ordinal_words_(UNUM_SPELLOUT, language, u"%spellout-ordinal") {
    if (!words_.is_of(language) || is_a_digit(words_(7).front()))
      fail<UsageError>("--spell-numbers: ICU has no words for numbers in \"{:.40}\"; give a code such as en", language);
  }

  std::u32string operator()(std::u32string_view text) const {
    std::u32string result;
    for (size_t at = 0; at < text.size();) {
      if (!is_a_digit(text[at])) {
        result += text[at++];
        continue;
      }
      const size_t digits_end = end_of_number(text, at);
      const size_t end = std::find_if_not(text.begin() + digits_end, text.end(), is_word_letter) - text.begin();
      const std::u32string_view number = text.substr(at, digits_end - at), whole = text.substr(at, end - at);
      if ((at > 0 && is_word_letter(text[at - 1])) || ends_in_lone(result, U'.')) {
        result += whole;
      } else if (end > digits_end) {
        result += ordinal(number, whole);
      } else {
        const bool negative = ends_in_lone(result, U'-');
        result.resize(result.size() - (negative ? 1 : 0));
        result += cardinal(number, negative);
      }
      at = end;
    }
    return result;
  }

 private:
  // Beyond this a double is not exact, and people read digit by digit.
  static constexpr size_t kLongestNumber = 15;

  static size_t end_of_number(std::u32string_view text, size_t at) {
    const auto goes_on = [text](size_t i) {
      return is_a_digit(text[i]) ||
             ((text[i] == U'.' || text[i] == U',') && i + 1 < text.size() && is_a_digit(text[i + 1]));
    };
    while (at < text.size() && goes_on(at)) ++at;
    return at;
  }

  // Nothing for "007", nor for a date or a list.
  std::optional<double> value_of(std::u32string_view number) const {
    const bool is_padded = number.size() > 1 && digits_.parse(number.substr(0, 1)) == 0 && is_a_digit(number[1]);
    const auto digits = static_cast<size_t>(std::count_if(number.begin(), number.end(), is_a_digit));
    return is_padded || digits > kLongestNumber ? std::nullopt : digits_.parse(number);
  }

  std::u32string cardinal(std::u32string_view number, bool negative) const {
    if (const std::optional<double> value = value_of(number))
      return as_plain_words(words_(negative ? -*value : *value));
    if (negative || number.size() == 1 || !std::all_of(number.begin(), number.end(), is_a_digit))
      return std::u32string(negative ? 1 : 0, U'-').append(number);
    std::u32string names;
    for (size_t i = 0; i < number.size(); ++i) {
      const std::u32string name = cardinal(number.substr(i, 1), false);
      if (i > 0 && !is_unspaced(name.front())) names += U' ';
      names += name;
    }
    return names;
  }

  // "21st", if that is how the language writes it.
  std::u32string ordinal(std::u32string_view number, std::u32string_view whole) const {
    const std::optional<double> value = value_of(number);
    const bool is_ordinal =
        value && ordinal_words_.exists() &&
        in_case(ordinal_digits_(*value), TextCase::lower, false) == in_case(whole, TextCase::lower, false);
    return is_ordinal ? as_plain_words(ordinal_words_(*value)) : std::u32string(whole);
  }

  NumberFormat digits_, words_, ordinal_digits_, ordinal_words_;
};

std::u32string spell_numbers_in(std::u32string_view text, const std::string& language) {
  static std::mutex mutex;
  static std::map<std::string, NumberSpeller> spellers;
  const std::lock_guard lock(mutex);
  return spellers.try_emplace(language, language).first->second(text);
}

}  // namespace

void require_number_words(const std::string& language) { spell_numbers_in(U"", language); }

std::u32string with_numbers_as_words(std::u32string_view text, const std::string& language) {
  return std::any_of(text.begin(), text.end(), is_a_digit) ? spell_numbers_in(text, language) : std::u32string(text);
}

}  // namespace ds::data
