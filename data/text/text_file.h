#pragma once

#include <filesystem>
#include <string>

namespace ds::data {

// A text file however it was saved: with no byte order mark, UTF-16 turned into UTF-8, and "\n" for every kind of line
// end. Other bytes are passed on unchecked, so that a reader can name the line of a bad one. Throws, naming the file,
// if it cannot be read or is not text.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace ds::data
