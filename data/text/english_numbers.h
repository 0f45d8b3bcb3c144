#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

// Lower-case words, with their numbers in digits by the rules of Whisper's English normaliser: "twenty one dollars"
// becomes "$21", and "nineteen sixties" "1960s". Numbers that do not add up are written one after another.
std::vector<std::string> with_numbers_in_digits(std::span<const std::string_view> words);

}  // namespace ds::data
