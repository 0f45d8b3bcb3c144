// Numbers as words, by ICU.
#pragma once

#include <string>
#include <string_view>

namespace ds::data {

// Throws UsageError unless ICU can spell numbers in that language, such as "en" or "de-CH".
void require_number_words(const std::string& language);

// docs/reference/data.md gives the rules by example. A number that is part of a word stays as it is.
std::u32string with_numbers_as_words(std::u32string_view text, const std::string& language);

}  // namespace ds::data
