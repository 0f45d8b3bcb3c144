// Byte-string helpers that ignore the locale.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ds {

// Without leading and trailing ASCII white space.
std::string_view trim(std::string_view text);

// The pieces between separators, empty ones included. An empty text has no pieces.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string ascii_lower(std::string_view text);

}  // namespace ds
