#include "data/kaldi/table.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/error.h"
#include "common/strings.h"

namespace ds::data {
namespace {

// `rest` is trimmed, and stays so.
std::string_view take_field(std::string_view& rest) {
  const std::string_view field = rest.substr(0, rest.find_first_of(" \t\n\v\f\r"));
  rest = trim(rest.substr(field.size()));
  return field;
}

}  // namespace

std::vector<TableLine> table_lines(std::string_view text) {
  std::vector<TableLine> lines;
  int64_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    std::string_view rest = trim(line);
    if (rest.empty()) continue;
    const std::string_view key = take_field(rest);
    lines.push_back({number, key, rest});
  }
  return lines;
}

std::vector<std::string_view> fields_of(std::string_view line) {
  std::vector<std::string_view> fields;
  for (line = trim(line); !line.empty();) fields.push_back(take_field(line));
  return fields;
}

std::optional<double> parse_seconds(std::string_view field) {
  std::string text(field);
  std::replace(text.begin(), text.end(), ',', '.');
  double seconds = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, seconds);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(seconds)) return std::nullopt;
  return seconds;
}

std::string why_not_a_file(std::string_view value) {
  if (value.empty()) return "no file is named";
  if (value == "-") return "standard input (-) is not read; name a file";
  if (!value.ends_with('|')) return "";
  return fmt::format("\"{:.80}\" is a command, which is never run for features; name an archive instead", value);
}

}  // namespace ds::data
