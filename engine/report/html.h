// What the pages of training and of evaluation share.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ds::report {

// A user's text as HTML, cut short between two characters if it is very long.
std::string escaped(std::string_view text);

// Replaces each {{name}} of the page with its part, and {{style}} with the shared style sheet. What is put in is not
// searched again.
std::string fill_page(std::string_view page, const std::map<std::string_view, std::string>& parts);

// A card for <dl class="facts">. All three are HTML.
std::string fact(std::string_view name, std::string_view value, std::string_view detail);

// The CSS class that colours a curve or a speaker.
std::string ink_class(size_t index);

}  // namespace ds::report
