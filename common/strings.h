// Byte-string helpers that ignore the locale.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ds {

// Without leading and trailing ASCII white space.
std::string_view trim(std::string_view text);

// The pieces between separators, empty ones included. An empty text has no pieces.
std::vector<std::string_view> split(std::string_view text, char separator);

// False for the bytes that continue a character in UTF-8.
constexpr bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

std::string ascii_upper(std::string_view text);
std::string ascii_lower(std::string_view text);

// "1 row", "41,187,968 parameters".
std::string counted(int64_t count, std::string_view noun);

// "hash 00c4f1e29f0c77ab", as a setting that stands for some data.
std::string hash_text(uint64_t hash);

// "3.2 s", "4 min 05 s", "2 h 07 min".
std::string spoken_duration(double seconds);

}  // namespace ds
