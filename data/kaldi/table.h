// Kaldi's text files: a record to a line, with white space between the fields, of which the first is a key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

struct TableLine {
  int64_t number = 0;
  std::string_view key, value;  // the value is the rest of the line, trimmed
};

// Without the blank ones. `text` is as read_text_file() gives it.
std::vector<TableLine> table_lines(std::string_view text);
std::vector<std::string_view> fields_of(std::string_view line);
// A finite number. A decimal comma is taken too.
std::optional<double> parse_seconds(std::string_view field);

// Why the value of an scp line names no file, or "".
std::string why_not_a_file(std::string_view value);

}  // namespace ds::data
