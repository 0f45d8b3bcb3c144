#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

struct CsvRecord {
  int64_t line = 0;                 // where it starts, from 1
  std::vector<std::string> fields;  // unquoted and trimmed
  bool unclosed_quote = false;
};

// Splits text with "\n" line ends into the records of RFC 4180. A quote is special only around a whole field.
class CsvReader {
 public:
  using LineTest = bool (*)(std::string_view line);

  // A quoted field may hold line breaks, but it never runs on to a line that `starts_record`. Without that test, one
  // stray quote would swallow the rows up to the next.
  CsvReader(std::string_view text, char delimiter, LineTest starts_record)
      : rest_(text), delimiter_(delimiter), starts_record_(starts_record) {}

  // Passes over records whose fields are all empty. Returns false at the end.
  bool next(CsvRecord& record);

 private:
  void read_field(CsvRecord& record);
  bool read_quoted_field(CsvRecord& record);
  size_t closing_quote(std::string_view text) const;
  std::string_view without_padding(std::string_view text) const;

  std::string_view rest_;
  char delimiter_;
  LineTest starts_record_;
  int64_t line_ = 1;
};

}  // namespace ds::data
