#include "data/manifests/csv_manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/error.h"
#include "common/strings.h"
#include "data/audio/folder.h"
#include "data/kaldi/table.h"
#include "data/manifests/columns.h"
#include "data/manifests/csv_reader.h"

namespace ds::data {
namespace {

// Where two serve equally well, the one that is rarer in sentences is taken.
constexpr std::string_view kDelimiters = "\t|;,";
// How many records are searched for the header.
constexpr size_t kOpeningRecords = 20;

struct Table {
  CsvDialect dialect;
  std::vector<std::string> names;  // the header's, or made up if there is none
  int64_t header_line = 0;         // or the last line of any title, if there is none
  bool has_header = false;
  Columns columns{names};

  bool is_named(Column column, std::string_view name) const {
    return columns.has(column) && ascii_lower(names[columns.index_of(column)]) == name;
  }
  bool is_common_voice() const { return is_named(Column::audio, "path") && is_named(Column::text, "sentence"); }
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

bool has_audio_file(const CsvRecord& record) {
  return std::any_of(record.fields.begin(), record.fields.end(), names_audio);
}

// The number of fields without the empty ones that spreadsheets leave at the end.
size_t filled_width(const CsvRecord& record) {
  size_t width = record.fields.size();
  while (width > 0 && record.fields[width - 1].empty()) --width;
  return width;
}

std::vector<CsvRecord> opening_records(std::string_view text, char delimiter) {
  std::vector<CsvRecord> records;
  CsvReader reader(text, {delimiter}, names_a_file);
  for (CsvRecord record; records.size() < kOpeningRecords && reader.next(record);) {
    record.fields.resize(filled_width(record));
    records.push_back(record);
  }
  return records;
}

// The line and the delimiter that give the most columns whose names we know.
std::optional<Table> find_header(std::string_view text) {
  std::optional<Table> best;
  for (const char delimiter : kDelimiters) {
    for (const CsvRecord& record : opening_records(text, delimiter)) {
      Table table{.dialect = {delimiter}, .names = record.fields, .header_line = record.line, .has_header = true};
      if (has_audio_file(record) || !(table.columns.has(Column::audio) || table.columns.has_words())) continue;
      table.dialect.stray_quotes = table.is_common_voice() && delimiter == '\t';
      if (!best || table.columns.known() > best->columns.known()) best = std::move(table);
    }
  }
  return best;
}

// What a header would call the fields of this row, if they are an audio file and one other. A number with a point is
// more likely to be a duration than words.
std::vector<std::string> names_of_pair(const CsvRecord& record) {
  if (record.fields.size() != 2 || !has_audio_file(record)) return {};
  const bool audio_first = names_audio(record.fields[0]);
  const std::string other = ascii_lower(record.fields[audio_first ? 1 : 0]);
  if (parse_seconds(other) && (!audio_first || other.find('.') != std::string::npos)) return {};
  const bool is_file = other.ends_with(".txt") || names_a_transcript(other) ||
                       (names_a_file(other) && other.find(' ') == std::string::npos);
  const std::string name = other.ends_with(".rttm") ? "rttm" : is_file ? "transcript_path" : "text";
  return {audio_first ? "audio" : name, audio_first ? name : "audio"};
}

// With no header, the delimiter and the kind of pair that most of the opening rows have.
std::optional<Table> find_pairs(std::string_view text) {
  std::optional<Table> best;
  int64_t most_rows = 0;
  for (const char delimiter : kDelimiters) {
    const std::vector<CsvRecord> records = opening_records(text, delimiter);
    const auto first_row = std::find_if(records.begin(), records.end(), has_audio_file);
    const CsvRecord title = first_row == records.begin() ? CsvRecord() : first_row[-1];
    std::vector<std::vector<std::string>> pairs(records.size());
    std::transform(records.begin(), records.end(), pairs.begin(), names_of_pair);
    for (const std::vector<std::string>& names : pairs) {
      const int64_t rows = names.empty() ? 0 : std::count(pairs.begin(), pairs.end(), names);
      // Under two names that we do not know, the words could be anything, such as speakers.
      if (rows <= most_rows || (title.fields.size() == 2 && Columns(names).has(Column::text))) continue;
      most_rows = rows;
      best = Table{.dialect = {delimiter}, .names = names, .header_line = title.line};
    }
  }
  return best;
}

void require_sound_header(std::string_view name, const Table& table, bool needs_text) {
  const bool has_audio = table.columns.has(Column::audio);
  if (!has_audio || (needs_text && !table.columns.has_words())) {
    fail("{} line {}: the header has no column named \"{}\", only {:.200}; rename the one that is meant", name,
         table.header_line, has_audio ? "text" : "audio", fmt::format("{}", fmt::join(table.names, ", ")));
  }
  for (size_t kind = 0; kind <= static_cast<size_t>(Column::skip); ++kind) {
    const auto column = static_cast<Column>(kind);
    const auto is_namesake = [&](const std::string& other) { return table.is_named(column, ascii_lower(other)); };
    if (std::count_if(table.names.begin(), table.names.end(), is_namesake) > 1) {
      fail("{} line {}: two columns are named \"{}\"; rename one", name, table.header_line,
           table.names[table.columns.index_of(column)]);
    }
  }
}

std::optional<Table> find_table(TextStream& stream, bool needs_text) {
  constexpr size_t kOpeningBytes = 1 << 20;
  const std::string_view text = stream.peek(kOpeningBytes);
  std::optional<Table> table = find_header(text);
  if (!table || !table->columns.has(Column::audio) || (needs_text && !table->columns.has_words())) {
    if (std::optional<Table> pairs = find_pairs(text)) return pairs;
  }
  if (table) require_sound_header(stream.name(), *table, needs_text);
  return table;
}

std::string problem_of(const Table& table, const CsvRecord& record) {
  if (record.unclosed_quote) return "a field opens with a quote that is never closed";
  const Columns& columns = table.columns;
  const size_t expected = table.names.size(), found = record.fields.size();
  if (filled_width(record) > expected) {
    return fmt::format(
        "the row has {} fields instead of {}; {}", filled_width(record), expected,
        table.dialect.stray_quotes ? "one may hold a tab" : "put quotes around a field that holds the separator");
  }
  const auto lacks = [&](Column column) { return columns.has(column) && columns.index_of(column) >= found; };
  // With no quotes to hold it together, a row that ends in its sentence has been broken there.
  const bool is_broken = table.dialect.stray_quotes && found == columns.index_of(Column::text) + 1 && found < expected;
  if (is_broken || lacks(Column::audio) || lacks(Column::text) || lacks(Column::text_file))
    return fmt::format("the row has only {} of {} fields", found, expected);
  const auto is_blank = [&](Column column) {
    return columns.has(column) && record.fields[columns.index_of(column)].empty();
  };
  if (is_blank(Column::audio)) return "the row names no audio file";
  return is_blank(Column::text_file) ? "the row names no transcript file" : "";
}

std::string take_cell(const Table& table, CsvRecord& record, Column column) {
  const size_t index = table.columns.index_of(column);
  return index < record.fields.size() ? std::move(record.fields[index]) : "";
}

// Reads a stretch of lines at a time. A stretch ends before a line that no quoted field can run on to.
template <class Visit>
void for_each_record(const Table& table, TextStream& text, const Visit& visit) {
  constexpr size_t kStretchBytes = 1 << 16;
  std::string stretch;
  int64_t first_line = 1;
  const auto flush = [&] {
    CsvReader reader(stretch, table.dialect, names_a_file, first_line);
    for (CsvRecord record; reader.next(record);) {
      // The header comes again where files were joined.
      const bool is_header =
          table.has_header && std::equal(table.names.begin(), table.names.end(), record.fields.begin(),
                                         record.fields.begin() + filled_width(record));
      if (record.line > table.header_line && !is_header) visit(record);
    }
    stretch.clear();
    first_line = text.line_number();
  };
  for (std::string_view line; text.next_line(line);) {
    if (stretch.size() > kMostLineBytes || (stretch.size() > kStretchBytes && names_a_file(line))) flush();
    stretch.append(line).push_back('\n');
  }
  flush();
}

[[noreturn]] void refuse_unknown_table(TextStream& text) {
  for (std::string_view line; std::cmp_less(text.line_number(), kOpeningRecords) && text.next_line(line);) {
    if (trim(line).starts_with('{'))
      fail("{} line {} looks like JSON, which must start the file; remove what is above it", text.name(),
           text.line_number());
  }
  fail(
      "{} has no header with names that we know, and its lines are not an audio file and a transcript; start it with a "
      "line that names its columns, such as audio,text",
      text.name());
}

}  // namespace

void read_csv_manifest(TextStream& text, bool needs_text, const RowSink& sink) {
  const std::optional<Table> table = find_table(text, needs_text);
  if (!table || (needs_text && !table->columns.has_words())) refuse_unknown_table(text);
  std::error_code unreachable;
  const bool in_clips =
      table->is_common_voice() && std::filesystem::is_directory(folder_of_manifest(text.name()) / "clips", unreachable);
  for_each_record(*table, text, [&](CsvRecord& record) {
    ManifestRow row{.line = record.line, .problem = problem_of(*table, record)};
    try {
      table->columns.fill(row, [&](Column column) { return take_cell(*table, record, column); });
    } catch (const Error& error) {
      if (row.problem.empty()) row.problem = error.what();
    }
    if (in_clips && !row.audio.empty() && row.audio.find('/') == std::string::npos) row.audio.insert(0, "clips/");
    sink(std::move(row));
  });
}

std::vector<AnnotatedRow> read_annotated_csv(const std::filesystem::path& path) {
  std::vector<AnnotatedRow> rows;
  TextStream text(path);
  const std::optional<Table> table = find_table(text, /*needs_text=*/false);
  if (!table || !table->columns.has(Column::rttm)) return rows;
  for_each_record(*table, text, [&](CsvRecord& record) {
    AnnotatedRow& row = rows.emplace_back(AnnotatedRow{.line = record.line, .problem = problem_of(*table, record)});
    row.audio = take_cell(*table, record, Column::audio);
    row.rttm = take_cell(*table, record, Column::rttm);
    row.channel = take_cell(*table, record, Column::channel);
    if (row.problem.empty() && row.rttm.empty()) row.problem = "the row names no RTTM file";
    for (const Column part : {Column::start, Column::end}) {
      if (const std::string time = take_cell(*table, record, part); !time.empty() && parse_seconds(time) != 0)
        row.problem = "the row marks a part of its recording; list parts in a UEM file, and rename the column";
    }
  });
  return rows;
}

}  // namespace ds::data
