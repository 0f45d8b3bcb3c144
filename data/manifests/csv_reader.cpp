#include "data/manifests/csv_reader.h"

#include <csv.h>

#include <algorithm>
#include <memory>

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
  const size_t end = next_stop(0);
  const std::string_view bare = trim(rest_.substr(0, end));
  if (bare.starts_with('"') && read_quoted_field(record)) return;
  record.fields.emplace_back(bare);
  rest_.remove_prefix(end);
}

// Takes nothing unless the quotes enclose the whole field. libcsv gets the text up to one stop at a time, and says
// whether the field ends there.
bool CsvReader::read_quoted_field(CsvRecord& record) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> closer(&parser, &csv_free);
  csv_set_delim(&parser, delimiter_);
  const auto add_field = [](void* bytes, size_t size, void* to) {
    static_cast<CsvRecord*>(to)->fields.emplace_back(trim({static_cast<const char*>(bytes), size}));
  };
  const size_t fields_before = record.fields.size();
  for (size_t start = 0;;) {
    const size_t end = next_stop(start);
    const char stop = end < rest_.size() ? rest_[end] : '\n';
    if (csv_parse(&parser, rest_.data() + start, end - start, nullptr, nullptr, nullptr) != end - start) return false;
    csv_parse(&parser, &stop, 1, add_field, nullptr, &record);
    if (record.fields.size() > fields_before) {
      line_ += std::count(rest_.begin(), rest_.begin() + end, '\n');
      rest_.remove_prefix(end);
      return true;
    }
    if (stray_quotes_) return false;
    start = end + 1;
    if (start >= rest_.size() ||
        (stop == '\n' && starts_record_(rest_.substr(start, rest_.find('\n', start) - start)))) {
      record.unclosed_quote = true;
      return false;
    }
  }
}

size_t CsvReader::next_stop(size_t from) const {
  const auto is_stop = [this](char c) { return c == delimiter_ || c == '\n'; };
  return std::find_if(rest_.begin() + from, rest_.end(), is_stop) - rest_.begin();
}

}  // namespace ds::data
