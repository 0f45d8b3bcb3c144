// RFC 4648, with padding.
#pragma once

#include <string>
#include <string_view>

namespace ds {

std::string to_base64(std::string_view bytes);
// Throws for a character outside the alphabet.
std::string from_base64(std::string_view text);

}  // namespace ds
