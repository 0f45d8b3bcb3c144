#include "data/text/pattern.h"

#include <unicode/regex.h>

#include "common/error.h"

namespace ds::data {
namespace {

icu::UnicodeString in_utf16(std::string_view text) {
  return icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())});
}

std::string utf8_result(const icu::UnicodeString& text, UErrorCode status) {
  if (U_FAILURE(status) != 0) fail("a text cannot be searched: {}", u_errorName(status));
  std::string bytes;
  return text.toUTF8String(bytes);
}

}  // namespace

struct Pattern::Compiled {
  std::unique_ptr<const icu::RegexPattern> pattern;

  // It refers to `text`.
  std::unique_ptr<icu::RegexMatcher> matcher(const icu::UnicodeString& text, UErrorCode& status) const {
    std::unique_ptr<icu::RegexMatcher> made(pattern->matcher(text, status));
    if (!made) fail("a text cannot be searched: {}", u_errorName(status));
    return made;
  }
};

Pattern::Pattern(std::string_view expression) {
  UErrorCode status = U_ZERO_ERROR;
  std::unique_ptr<const icu::RegexPattern> pattern(icu::RegexPattern::compile(in_utf16(expression), 0, status));
  if (U_FAILURE(status) != 0) fail("the pattern {} cannot be compiled: {}", expression, u_errorName(status));
  compiled_ = std::make_shared<const Compiled>(Compiled{std::move(pattern)});
}

std::optional<std::string> Pattern::first_in(std::string_view text, int group) const {
  UErrorCode status = U_ZERO_ERROR;
  const icu::UnicodeString wide = in_utf16(text);
  const auto matcher = compiled_->matcher(wide, status);
  if (matcher->find(status) == 0 && U_SUCCESS(status) != 0) return std::nullopt;
  const icu::UnicodeString found = matcher->group(group, status);
  return utf8_result(found, status);
}

std::string Pattern::replaced(std::string_view text, std::string_view replacement) const {
  UErrorCode status = U_ZERO_ERROR;
  const icu::UnicodeString wide = in_utf16(text);
  const icu::UnicodeString changed = compiled_->matcher(wide, status)->replaceAll(in_utf16(replacement), status);
  return utf8_result(changed, status);
}

}  // namespace ds::data
