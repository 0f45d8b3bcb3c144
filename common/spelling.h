#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ds {

// The one of `known` that `word` is likely a misspelling of, or "".
std::string nearest_spelling(std::string_view word, std::span<const std::string> known);
// The same for an option's name, which may also be another toolkit's: beam-size for beam-width, initial-prompt for
// prompt.
std::string nearest_option(std::string_view name, std::span<const std::string> known);
// "; did you mean NEAREST?", or "".
std::string did_you_mean(std::string_view word, std::span<const std::string> known);

}  // namespace ds
