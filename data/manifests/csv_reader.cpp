#include "data/manifests/csv_reader.h"

#include <algorithm>

#include "common/strings.h"

namespace ds::data {

bool CsvReader::next(CsvRecord& record) {
  while (!rest_.empty()) {
    record.line = line_;
    record.fields.clear();
    record.unclosed_quote = false;
    for (bool more = true; more;) {
      read_field(record);
      if (std::vector<std::string>& fields = record.fields; fields.size() > CsvRecord::kMostFields) {
        if (!fields.back().empty()) fields.end()[-2] = std::move(fields.back());
        fields.pop_back();
      }
      more = rest_.starts_with(delimiter_);
      if (!rest_.empty()) rest_.remove_prefix(1);
    }
    ++line_;
    const auto is_empty = [](const std::string& field) { return field.empty(); };
    if (!std::all_of(record.fields.begin(), record.fields.end(), is_empty)) return true;
  }
  return false;
}

// Stops at the delimiter or line end that follows the field.
void CsvReader::read_field(CsvRecord& record) {
  rest_ = without_padding(rest_);
  if (rest_.starts_with('"') && read_quoted_field(record)) return;
  const auto end = std::find_if(rest_.begin(), rest_.end(), [this](char c) { return c == delimiter_ || c == '\n'; });
  record.fields.emplace_back(trim({rest_.begin(), end}));
  rest_ = {end, rest_.end()};
}

// Takes nothing unless the quotes enclose the whole field.
bool CsvReader::read_quoted_field(CsvRecord& record) {
  const size_t close = closing_quote(rest_);
  if (close == std::string_view::npos) {
    record.unclosed_quote = !stray_quotes_;
    return false;
  }
  const std::string_view after = without_padding(rest_.substr(close + 1));
  if (!after.empty() && after[0] != delimiter_ && after[0] != '\n') return false;

  std::string field;
  for (size_t i = 1; i < close; ++i) {
    field += rest_[i];
    if (rest_[i] == '\n') ++line_;
    if (rest_[i] == '"') ++i;
  }
  record.fields.emplace_back(trim(field));
  rest_ = after;
  return true;
}

size_t CsvReader::closing_quote(std::string_view text) const {
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') {
      if (!text.substr(i + 1).starts_with('"')) return i;
      ++i;
    } else if (stray_quotes_ && (text[i] == delimiter_ || text[i] == '\n')) {
      break;
    } else if (text[i] == '\n') {
      if (starts_record_(text.substr(i + 1, text.find('\n', i + 1) - (i + 1)))) break;
    }
  }
  return std::string_view::npos;
}

std::string_view CsvReader::without_padding(std::string_view text) const {
  while (!text.empty() && (text[0] == ' ' || text[0] == '\t') && text[0] != delimiter_) text.remove_prefix(1);
  return text;
}

}  // namespace ds::data
