#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ds {

// The one of `known` that `word` is likely a misspelling of, or "".
std::string nearest_spelling(std::string_view word, std::span<const std::string> known);
// "; did you mean NEAREST?", or "".
std::string did_you_mean(std::string_view word, std::span<const std::string> known);

}  // namespace ds
