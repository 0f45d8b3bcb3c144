#pragma once

#include <string>
#include <string_view>

namespace ds::data {

bool is_utf8(std::string_view bytes);
// With U+FFFD for what is not.
std::string as_valid_utf8(std::string_view bytes);

// Throws for bytes that are not UTF-8.
std::u32string code_points(std::string_view text);
std::string to_utf8(char32_t code_point);

enum class UnicodeForm { nfc, nfkc, nfd, nfkd };

// The text in that form, with each run of white space as one U+0020 and none at either end. All text is read so; a
// model's TextRules may ask for more. Throws for bytes that are not UTF-8.
std::string normalize_text(std::string_view text, UnicodeForm form = UnicodeForm::nfc);

// Unicode's general categories, coarsely. Symbols and spaces are among the others.
enum class CharacterKind { letter, mark, digit, punctuation, other };
CharacterKind kind_of(char32_t code_point);

// The columns that a text takes in a terminal.
int display_width(std::string_view text);

// For messages: 'é' (U+00E9), or only U+0009 for a character that cannot be seen.
std::string describe_character(char32_t code_point);

}  // namespace ds::data
