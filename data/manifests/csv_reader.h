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

  // Fields past these many are dropped, if they are empty, or else take the place of the last.
  static constexpr size_t kMostFields = 20000;
};

struct CsvDialect {
  char delimiter = ',';
  // As in Common Voice: no field holds the delimiter or a line break, and a quote that is left open is text.
  bool stray_quotes = false;
};

// Splits text with "\n" line ends into the records of RFC 4180. A quote is special only around a whole field.
class CsvReader {
 public:
  using LineTest = bool (*)(std::string_view line);

  // A quoted field may hold line breaks, but it never runs on to a line that `starts_record`. Without that test, one
  // stray quote would swallow the rows up to the next.
  CsvReader(std::string_view text, CsvDialect dialect, LineTest starts_record, int64_t first_line = 1)
      : rest_(text),
        delimiter_(dialect.delimiter),
        stray_quotes_(dialect.stray_quotes),
        starts_record_(starts_record),
        line_(first_line) {}

  // Passes over records whose fields are all empty. Returns false at the end.
  bool next(CsvRecord& record);

 private:
  void read_field(CsvRecord& record);
  bool read_quoted_field(CsvRecord& record);
  size_t next_stop(size_t from) const;

  std::string_view rest_;
  char delimiter_;
  bool stray_quotes_;
  LineTest starts_record_;
  int64_t line_;
};

}  // namespace ds::data
