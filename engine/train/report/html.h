#pragma once

#include <string>
#include <string_view>

namespace ds::report {

// A user's text as HTML, cut short between two characters if it is very long.
std::string escaped(std::string_view text);

// The CSS class that colours a curve or a speaker.
std::string ink_class(size_t index);

}  // namespace ds::report
