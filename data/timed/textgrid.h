#pragma once

#include <string_view>
#include <vector>

#include "data/timed/tiers.h"

namespace ds::data {

// The interval tiers of Praat's long or short text format. Throws, naming `name` and the line, for anything else.
std::vector<Tier> parse_textgrid(std::string_view name, std::string_view text);

}  // namespace ds::data
