#include "data/manifests/csv_manifest.h"

#include <algorithm>

#include "common/error.h"
#include "common/strings.h"
#include "data/kaldi/table.h"
#include "data/manifests/csv_reader.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

constexpr std::string_view kDelimiters = ",;\t|";
// How many records are searched for the header.
constexpr int kOpeningRecords = 20;

enum class Column { other, audio, text, text_file, speaker, id, duration, segment, rttm };

Column column_named(std::string_view field) {
  static constexpr std::pair<std::string_view, Column> kNames[] = {
      {"audio", Column::audio},   {"text", Column::text},         {"speaker", Column::speaker},
      {"id", Column::id},         {"duration", Column::duration}, {"offset", Column::segment},
      {"start", Column::segment}, {"end", Column::segment},       {"rttm", Column::rttm},
  };
  const std::string name = ascii_lower(is_utf8(field) ? normalize_text(field) : field);
  for (const auto& [known, column] : kNames) {
    if (name == known) return column;
  }
  return Column::other;
}

struct Table {
  char delimiter = ',';
  std::vector<Column> columns;
  CsvRecord header;  // where there is none, it has no fields, and its line is that of any title

  size_t index_of(Column column) const { return std::find(columns.begin(), columns.end(), column) - columns.begin(); }
  bool has(Column column) const { return index_of(column) < columns.size(); }
};

// Every row names a file, and transcripts seldom do: a dot or a slash inside a word, followed by a letter.
bool names_a_file(std::string_view line) {
  const auto is_name_byte = [](char c) { return static_cast<unsigned char>(c) > ' ' && c != '"' && c != '.'; };
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  for (size_t i = 1; i + 2 < line.size(); ++i) {
    const bool joins = line[i] == '.' || line[i] == '/';
    if (joins && is_name_byte(line[i - 1]) && is_letter(line[i + 1]) && is_name_byte(line[i + 2])) return true;
  }
  return false;
}

std::vector<CsvRecord> opening_records(std::string_view text, char delimiter) {
  std::vector<CsvRecord> records;
  CsvReader reader(text, delimiter, names_a_file);
  for (CsvRecord record; records.size() < kOpeningRecords && reader.next(record);) records.push_back(record);
  return records;
}

// The number of fields without the empty ones that spreadsheets leave at the end.
size_t filled_width(const CsvRecord& record) {
  size_t width = record.fields.size();
  while (width > 0 && record.fields[width - 1].empty()) --width;
  return width;
}

void check_header(std::string_view name, const Table& table) {
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const Column column = table.columns[i];
    if (column == Column::segment) {
      fail(
          "{} line {}: the column \"{}\" marks parts of recordings, but each row must be a whole file; "
          "for parts, use a Kaldi directory with segments",
          name, table.header.line, table.header.fields[i]);
    }
    if (column != Column::other && table.index_of(column) != i) {
      fail("{} line {}: two columns are named \"{}\"", name, table.header.line, table.header.fields[i]);
    }
  }
}

std::optional<Table> find_header(std::string_view name, std::string_view text, bool needs_text) {
  std::optional<Table> partial;
  for (const char delimiter : kDelimiters) {
    for (const CsvRecord& record : opening_records(text, delimiter)) {
      Table table{.delimiter = delimiter, .header = record};
      for (size_t i = 0; i < filled_width(record); ++i) table.columns.push_back(column_named(record.fields[i]));
      if (table.has(Column::audio) && (table.has(Column::text) || !needs_text)) {
        check_header(name, table);
        return table;
      }
      if (!partial && (table.has(Column::audio) || table.has(Column::text))) partial = table;
    }
  }
  if (!partial) return std::nullopt;
  fail("{} line {}: the header has no column named \"{}\"", name, partial->header.line,
       partial->has(Column::audio) ? "text" : "audio");
}

// The second file of the first pair says whether the rows have transcripts or turns.
std::optional<Table> find_pairs_of_files(std::string_view text) {
  for (const char delimiter : kDelimiters) {
    Table table{.delimiter = delimiter, .columns = {Column::audio, Column::text_file}};
    bool in_title = true;
    for (const CsvRecord& record : opening_records(text, delimiter)) {
      const std::vector<std::string>& fields = record.fields;
      if (filled_width(record) == 2 && names_a_file(fields[0]) && names_a_file(fields[1])) {
        if (ascii_lower(fields[1]).ends_with(".rttm")) table.columns[1] = Column::rttm;
        return table;
      }
      in_title = in_title && std::none_of(fields.begin(), fields.end(), names_a_file);
      if (in_title) table.header.line = record.line;
    }
  }
  return std::nullopt;
}

std::optional<Table> find_table(std::string_view name, std::string_view text, bool needs_text) {
  const std::optional<Table> table = find_header(name, text, needs_text);
  return table ? table : find_pairs_of_files(text);
}

std::string problem_of(const Table& table, const CsvRecord& record) {
  if (record.unclosed_quote) return "a field opens with a quote that is never closed";
  const size_t expected = table.columns.size();
  if (filled_width(record) > expected) {
    return fmt::format("the row has {} fields instead of {}; put quotes around a field that holds the separator",
                       filled_width(record), expected);
  }
  const size_t audio = table.index_of(Column::audio);
  const size_t text = table.index_of(table.has(Column::text) ? Column::text : Column::text_file);
  if (record.fields.size() <= std::max(audio, text < expected ? text : 0)) {
    return fmt::format("the row has only {} of {} fields", record.fields.size(), expected);
  }
  if (record.fields[audio].empty()) return "the row names no audio file";
  if (table.has(Column::text_file) && record.fields[text].empty()) return "the row names no transcript file";
  return "";
}

ManifestRow row_of(const Table& table, CsvRecord& record) {
  ManifestRow row{.line = record.line, .problem = problem_of(table, record)};
  for (size_t i = 0; i < std::min(record.fields.size(), table.columns.size()); ++i) {
    std::string& field = record.fields[i];
    switch (table.columns[i]) {
      case Column::audio: row.audio = std::move(field); break;
      case Column::text: row.text = std::move(field); break;
      case Column::text_file: row.text_file = std::move(field); break;
      case Column::speaker: row.speaker = std::move(field); break;
      case Column::id: row.id = std::move(field); break;
      case Column::duration: row.seconds = parse_seconds(field); break;
      case Column::segment:
      case Column::rttm:
      case Column::other: break;
    }
  }
  return row;
}

template <class Visit>
void for_each_record(const Table& table, std::string_view text, const Visit& visit) {
  CsvReader reader(text, table.delimiter, names_a_file);
  for (CsvRecord record; reader.next(record);) {
    // The header comes again where files were joined.
    if (record.line > table.header.line && record.fields != table.header.fields) visit(record);
  }
}

}  // namespace

void read_csv_manifest(std::string_view name, std::string_view text, bool needs_text, const RowSink& sink) {
  const std::optional<Table> table = find_table(name, text, needs_text);
  if (!table || (needs_text && !table->has(Column::text) && !table->has(Column::text_file)))
    fail("{} has no header, and its lines are not audio-file,transcript-file; start it with the line audio,text", name);
  for_each_record(*table, text, [&](CsvRecord& record) { sink(row_of(*table, record)); });
}

std::vector<AnnotatedRow> read_annotated_csv(std::string_view name, std::string_view text) {
  std::vector<AnnotatedRow> rows;
  const std::optional<Table> table = find_table(name, text, /*needs_text=*/false);
  if (!table || !table->has(Column::rttm)) return rows;
  for_each_record(*table, text, [&](CsvRecord& record) {
    std::string problem = problem_of(*table, record);
    record.fields.resize(table->columns.size());
    const std::string& rttm = record.fields[table->index_of(Column::rttm)];
    if (problem.empty() && rttm.empty()) problem = "the row names no RTTM file";
    rows.push_back({record.line, record.fields[table->index_of(Column::audio)], rttm, problem});
  });
  return rows;
}

}  // namespace ds::data
