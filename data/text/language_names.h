#pragma once

#include <string>

namespace ds::data {

// In lower case: "german" for "de". For a code that is not known, the code.
std::string english_name_of_language(const std::string& code);

}  // namespace ds::data
