#include "data/manifests/csv_manifest.h"

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/strings.h"
#include "data/audio/folder.h"
#include "data/kaldi/table.h"
#include "data/manifests/csv_reader.h"
#include "data/manifests/paths.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

constexpr std::string_view kDelimiters = ",;\t|";
// How many records are searched for the header.
constexpr int kOpeningRecords = 20;

enum class Column { other, audio, text, text_file, speaker, id, duration, segment, rttm };

struct ColumnName {
  std::string_view name;
  Column column;
};

constexpr ColumnName kOwnNames[] = {
    {"audio", Column::audio},   {"text", Column::text},         {"speaker", Column::speaker},
    {"id", Column::id},         {"duration", Column::duration}, {"offset", Column::segment},
    {"start", Column::segment}, {"end", Column::segment},       {"rttm", Column::rttm},
};

// Those of Common Voice, Mozilla's DeepSpeech, SpeechBrain, NeMo and Hugging Face; the earlier are preferred. They
// count only in a header that our own names leave incomplete, since any other column may have such a name.
constexpr ColumnName kOtherNames[] = {
    {"audio_filepath", Column::audio},
    {"audio_path", Column::audio},
    {"audio_file", Column::audio},
    {"wav_filename", Column::audio},
    {"wav_path", Column::audio},
    {"wav", Column::audio},
    {"path", Column::audio},
    {"file_name", Column::audio},
    {"filename", Column::audio},
    {"file", Column::audio},
    {"sentence", Column::text},
    {"transcript", Column::text},
    {"transcription", Column::text},
    {"wrd", Column::text},
    {"transcript_path", Column::text_file},
    {"text_filepath", Column::text_file},
    {"client_id", Column::speaker},
    {"speaker_id", Column::speaker},
    {"spk_id", Column::speaker},
};

struct Table {
  CsvDialect dialect;
  bool is_common_voice = false;
  std::vector<Column> columns;
  CsvRecord header;  // where there is none, it has no fields, and its line is that of any title

  size_t index_of(Column column) const { return std::find(columns.begin(), columns.end(), column) - columns.begin(); }
  bool has(Column column) const { return index_of(column) < columns.size(); }
  bool has_words() const { return has(Column::text) || has(Column::text_file); }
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

bool is_a_row(const CsvRecord& record) { return std::any_of(record.fields.begin(), record.fields.end(), names_a_file); }

std::vector<CsvRecord> opening_records(std::string_view text, char delimiter) {
  std::vector<CsvRecord> records;
  CsvReader reader(text, {delimiter}, names_a_file);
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
          "for parts, use NeMo's JSON lines or a Kaldi directory with segments",
          name, table.header.line, table.header.fields[i]);
    }
    if (column != Column::other && table.index_of(column) != i) {
      fail("{} line {}: two columns are named \"{}\"", name, table.header.line, table.header.fields[i]);
    }
  }
}

Table table_with_header(char delimiter, const CsvRecord& record, bool other_names) {
  Table table{.dialect = {delimiter}, .columns = std::vector(filled_width(record), Column::other), .header = record};
  std::vector<std::string> names;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const std::string& field = record.fields[i];
    names.push_back(ascii_lower(is_utf8(field) ? normalize_text(field) : field));
    std::replace(names[i].begin(), names[i].end(), ' ', '_');
    for (const ColumnName& own : kOwnNames) {
      if (names[i] == own.name) table.columns[i] = own.column;
    }
  }
  if (!other_names) return table;
  const auto place_of = [&](std::string_view name) -> size_t {
    return std::find(names.begin(), names.end(), name) - names.begin();
  };
  for (const ColumnName& other : kOtherNames) {
    const bool is_wanted = other.column == Column::text_file ? !table.has_words() : !table.has(other.column);
    if (const size_t i = place_of(other.name); is_wanted && i < names.size()) table.columns[i] = other.column;
  }
  table.is_common_voice = place_of("path") < names.size() && place_of("sentence") < names.size();
  table.dialect.stray_quotes = table.is_common_voice && delimiter == '\t';
  return table;
}

std::optional<Table> find_header(std::string_view name, std::string_view text, bool needs_text, bool other_names) {
  for (const char delimiter : kDelimiters) {
    for (const CsvRecord& record : opening_records(text, delimiter)) {
      if (other_names && is_a_row(record)) continue;
      Table table = table_with_header(delimiter, record, other_names);
      if (!table.has(Column::audio) || (needs_text && !table.has_words())) continue;
      check_header(name, table);
      return table;
    }
  }
  return std::nullopt;
}

void refuse_partial_header(std::string_view name, std::string_view text, bool other_names) {
  for (const char delimiter : kDelimiters) {
    for (const CsvRecord& record : opening_records(text, delimiter)) {
      const Table table = table_with_header(delimiter, record, other_names);
      if (is_a_row(record) || (!table.has(Column::audio) && !table.has_words())) continue;
      fail("{} line {}: the header has no column named \"{}\"", name, record.line,
           table.has_words() ? "audio" : "text");
    }
  }
}

// What the two fields of a row with no header are; none if it is no such row.
std::vector<Column> columns_of_pair(const CsvRecord& record) {
  if (filled_width(record) != 2) return {};
  const std::string &first = record.fields[0], &second = record.fields[1];
  const auto is_file = [](const std::string& field) { return names_a_file(field) || names_audio(field); };
  const auto kind_of = [](const std::string& field) {
    const std::string lower = ascii_lower(field);
    if (lower.ends_with(".rttm")) return Column::rttm;
    const bool ends_as_a_file =
        lower.size() > 4 && lower.end()[-4] == '.' && names_a_file(lower.substr(lower.size() - 5));
    const bool is_file_name = lower.ends_with(".txt") ||
                              (names_a_file(lower) && lower.find(' ') == std::string::npos) ||
                              (ends_as_a_file && lower.find('/') != std::string::npos);
    return is_file_name ? Column::text_file : Column::text;
  };
  if (names_audio(second) && !names_audio(first) && !parse_seconds(first)) return {kind_of(first), Column::audio};
  // A column of numbers is more likely to be durations than words.
  if (is_file(first) && !(second.find('.') != std::string::npos && parse_seconds(second)))
    return {Column::audio, kind_of(second)};
  return {};
}

// The reading that most of the opening rows agree on. A tie goes to the delimiter that is rarer in sentences.
std::optional<Table> find_pairs(std::string_view text) {
  std::optional<Table> best;
  int most_votes = 0;
  for (const char delimiter : {'\t', '|', ';', ','}) {
    std::map<std::vector<Column>, int> votes;
    int64_t title_line = 0;
    bool in_title = true, may_have_header = false;
    for (const CsvRecord& record : opening_records(text, delimiter)) {
      in_title = in_title && !is_a_row(record);
      if (in_title) title_line = record.line;
      if (in_title) may_have_header = filled_width(record) == 2;
      const std::vector<Column> columns = columns_of_pair(record);
      // Under names that we do not know, the words could be anything, such as speakers.
      if (may_have_header && std::count(columns.begin(), columns.end(), Column::text) > 0) continue;
      if (columns.empty()) continue;
      // A wrong delimiter leaves words on the end of the audio's name.
      votes[columns] += names_audio(record.fields[columns[0] == Column::audio ? 0 : 1]) ? 2 : 1;
      if (votes[columns] <= most_votes) continue;
      most_votes = votes[columns];
      best = Table{.dialect = {delimiter}, .columns = columns, .header = {.line = title_line}};
    }
  }
  return best;
}

std::optional<Table> find_table(TextStream& stream, bool needs_text) {
  constexpr size_t kOpeningBytes = 1 << 20;
  const std::string_view name = stream.name(), text = stream.peek(kOpeningBytes);
  for (const bool other_names : {false, true}) {
    if (std::optional<Table> table = find_header(name, text, needs_text, other_names)) return table;
  }
  refuse_partial_header(name, text, /*other_names=*/false);
  if (std::optional<Table> table = find_pairs(text)) return table;
  refuse_partial_header(name, text, /*other_names=*/true);
  return std::nullopt;
}

std::string problem_of(const Table& table, const CsvRecord& record) {
  if (record.unclosed_quote) return "a field opens with a quote that is never closed";
  const size_t expected = table.columns.size();
  if (filled_width(record) > expected && table.dialect.stray_quotes)
    return fmt::format("the row has {} fields instead of {}; one may hold a tab", filled_width(record), expected);
  if (filled_width(record) > expected) {
    return fmt::format("the row has {} fields instead of {}; put quotes around a field that holds the separator",
                       filled_width(record), expected);
  }
  const size_t audio = table.index_of(Column::audio);
  const size_t text = table.index_of(table.has(Column::text) ? Column::text : Column::text_file);
  // With no quotes to hold it together, a row that ends in its sentence has been broken there.
  const bool is_broken = table.dialect.stray_quotes && record.fields.size() == text + 1 && text + 1 < expected;
  if (is_broken || record.fields.size() <= std::max(audio, text < expected ? text : 0)) {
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
      if (record.line > table.header.line && record.fields != table.header.fields) visit(record);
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

}  // namespace

void read_csv_manifest(TextStream& text, bool needs_text, const RowSink& sink) {
  const std::optional<Table> table = find_table(text, needs_text);
  if (!table || (needs_text && !table->has_words())) {
    for (std::string_view line; text.line_number() < kOpeningRecords && text.next_line(line);) {
      if (trim(line).starts_with('{'))
        fail("{} line {} looks like JSON, which must start the file; remove what is above it", text.name(),
             text.line_number());
    }
    fail(
        "{} has no header, and its lines are not an audio file and a transcript; start it with a line that names its "
        "columns, such as audio,text",
        text.name());
  }
  std::error_code unreachable;
  const bool in_clips =
      table->is_common_voice && std::filesystem::is_directory(folder_of_manifest(text.name()) / "clips", unreachable);
  for_each_record(*table, text, [&](CsvRecord& record) {
    ManifestRow row = row_of(*table, record);
    if (in_clips && !row.audio.empty() && row.audio.find('/') == std::string::npos) row.audio.insert(0, "clips/");
    sink(std::move(row));
  });
}

std::vector<AnnotatedRow> read_annotated_csv(const std::filesystem::path& path) {
  std::vector<AnnotatedRow> rows;
  TextStream text(path);
  const std::optional<Table> table = find_table(text, /*needs_text=*/false);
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
