#pragma once

#include <string>
#include <string_view>

namespace ds::data {

// Puts a space in the place of punctuation, or nothing in scripts that are written without spaces. What belongs to a
// word or a number stays, as do symbols and combining marks. A minus is no hyphen.
std::u32string without_punctuation(std::u32string_view text, bool without_hyphens = false);

// Whether it is of a script that is written without spaces. Tibetan has them between clauses, so it does not count.
bool is_unspaced(char32_t c);

}  // namespace ds::data
